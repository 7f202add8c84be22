// All that the parts of the page share. They read it, subscribe to it, and never call each other.

/**
 * @typedef {object} Store
 * @property {import('./api.js').About} about What the server offers. It never changes.
 * @property {import('./api.js').Source} source This page's checkpoint. Another one is another page load.
 * @property {import('./api.js').State} state The choices and findings; change them through choices.js.
 * @property {import('./place.js').Place} place What the address holds; change it through place.js.
 * @property {import('./api.js').Task[]} tasks
 * @property {boolean} isConnected
 * @property {number} unsent The changes that the server has not yet confirmed.
 */

/** Filled before any part is set up. */
export const store = /** @type {Store} */ (/** @type {Partial<Store>} */ ({ tasks: [], isConnected: true, unsent: 0 }));

/** @type {Map<keyof Store, ((cause: string) => unknown)[]>} */
const listeners = new Map();

/**
 * The cause of a new state is the route of this page's change, 'elsewhere' for another tab's, or 'findings'. A listener
 * that shows choices returns a promise, and the page acts on no other tab's choices until that is kept.
 * @param {keyof Store} key
 * @param {(cause: string) => unknown} listener
 */
export function subscribe(key, listener) {
  listeners.set(key, [...listeners.get(key) ?? [], listener]);
}

/**
 * @template {keyof Store} Key
 * @param {Key} key
 * @param {Store[Key]} value
 * @param {string} [cause]
 */
export function publish(key, value, cause = '') {
  store[key] = value;
  return Promise.all((listeners.get(key) ?? []).map((listener) => listener(cause)));
}
