// The choices live on the server, and all tabs share them. Each request that acts on them names the revision that was
// on this screen, and they go out in the order made.
import { ask, askOnce, Refusal } from './api.js';
import { publish, store } from './store.js';

const changedElsewhere = 'The choices were changed in another tab, so nothing was done; look at them and try again';

/** @type {Promise<unknown>} */
let queue = Promise.resolve();
/** Rises when another tab's choices arrive, and again when they are drawn. So it is odd in between. */
let era = 0;
let typingFault = '';

/**
 * @template Result
 * @param {() => Promise<Result>} work
 */
function inTurn(work) {
  const done = queue.then(work);
  queue = done.catch(() => {});
  return done;
}

async function fetchState() {
  const state = await ask('state');
  if (state.revision === store.state.revision) {
    publish('state', state, 'findings');
    return;
  }
  ++era;
  typingFault = '';
  await publish('state', state, 'elsewhere').finally(() => { ++era; });
}

/** Fetches the state, after the changes made so far. */
export const catchUp = () => inTurn(fetchState);

/**
 * Runs `work` in its turn, unless the choices are by then not those that were on the screen.
 * @template Result
 * @param {(revision: number) => Promise<Result>} work
 */
function asSeen(work) {
  const seen = era;
  return inTurn(async () => {
    if (seen !== era) {
      throw new Error(changedElsewhere);
    }
    try {
      return await work(store.state.revision);
    } catch (error) {
      if (error instanceof Refusal && error.status === 409) {
        await fetchState();
      }
      throw seen === era ? error : new Error(changedElsewhere, { cause: error });
    }
  });
}

/**
 * For any route that changes the choices and answers with the state.
 * @param {string} route
 * @param {object} [given]
 */
export function change(route, given) {
  publish('unsent', store.unsent + 1);
  return asSeen(async (revision) => {
    /** @type {import('./api.js').State} */
    const state = await askOnce(route, { ...given, revision }).catch((error) => {
      typingFault = route === 'fields' ? error.message : typingFault;
      throw error;
    });
    if (rewritesFields(route) || route === 'fields') {
      typingFault = '';
    }
    publish('state', state, route);
    return state;
  }).finally(() => publish('unsent', store.unsent - 1));
}

/**
 * For any route that exports or runs the choices. Throws if the fields say what the server refused.
 * @template {string} Route
 * @param {Route} route
 * @param {object} [given]
 */
export function act(route, given) {
  return asSeen((revision) => {
    requireSoundFields();
    return askOnce(route, { ...given, revision });
  });
}

/**
 * Whether a state with this cause replaces what was typed.
 * @param {string} cause
 */
export function rewritesFields(cause) {
  return !['fields', 'toggle-row', 'toggle-cells', 'preset', 'skip-damaged', 'findings'].includes(cause);
}

function requireSoundFields() {
  if (typingFault) {
    throw new Error(typingFault);
  }
}

/** Waits for the changes made so far, and gives their revision. Throws as `act` does. */
export async function settled() {
  await queue;
  requireSoundFields();
  return store.state.revision;
}
