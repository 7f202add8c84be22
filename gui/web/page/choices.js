// The choices live on the server. This sends changes in the order made, and tells the views.
import { ask } from './api.js';

/** @typedef {import('./api.js').State} State */
/** @typedef {'state' | 'toggle' | 'preset' | 'skip-damaged' | 'undo' | 'redo' | 'fields' | 'load-recipe'} Change */

/** @type {((state: State, route: Change) => void)[]} */
const listeners = [];
/** @type {Promise<unknown>} */
let queue = Promise.resolve();
let revision = 0;
let typingFault = '';

/** @param {(state: State, route: Change) => void} listener */
export function onChange(listener) {
  listeners.push(listener);
}

/**
 * @param {Change} route
 * @param {object} [given]
 */
export function change(route, given) {
  const done = queue.then(async () => {
    const state = await ask(route, given).catch((error) => {
      typingFault = route === 'fields' ? error.message : typingFault;
      throw error;
    });
    if (rewritesFields(route) || route === 'fields') {
      typingFault = '';
    }
    revision = state.revision;
    listeners.forEach((listener) => listener(state, route));
  });
  queue = done.catch(() => {});
  return done;
}

/** @param {Change} route */
export function rewritesFields(route) {
  return route === 'undo' || route === 'redo' || route === 'load-recipe';
}

/** Waits for the changes made so far, and gives their revision. Throws if the fields say what the server refused. */
export async function settled() {
  await queue;
  if (typingFault) {
    throw new Error(typingFault);
  }
  return revision;
}
