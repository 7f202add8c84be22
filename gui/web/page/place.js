// Where the person is, kept in the address so that reload, Back and a shared link lead there.
import { publish, store } from './store.js';

/** What the address leaves out. A new member needs only its entry here. The empty tab is the first. */
const usual = { checkpoint: 0, node: 0, tab: '', filter: '', sort: 0, descending: false, rank: -1 };
/** Browsers refuse a page that rewrites its address as fast as a key repeats. */
const restMilliseconds = 100;

/** @typedef {typeof usual} Place */

let lastRun = '';
let lastWritten = 0;
let timer = 0;

/** @returns {Place} */
function read() {
  const given = new URLSearchParams(location.hash.slice(1) || location.search);
  const valueOf = (/** @type {string | null} */ text, /** @type {unknown} */ otherwise) => {
    if (text === null || (typeof otherwise === 'number' && !/^\d{1,9}$/.test(text))) {
      return otherwise;
    }
    return { number: Number(text), boolean: text === 'true' }[String(typeof otherwise)] ?? text.slice(0, 1000);
  };
  return /** @type {Place} */ (
    Object.fromEntries(Object.entries(usual).map(([key, otherwise]) => [key, valueOf(given.get(key), otherwise)])));
}

/** @param {Place} place */
function addressOf(place) {
  const unusual = Object.entries(place).filter(([key, value]) => value !== usual[/** @type {keyof Place} */ (key)]);
  const text = String(new URLSearchParams(unusual.map(([key, value]) => [key, String(value)])));
  return location.pathname + (text && `#${text}`);
}

function rewrite() {
  clearTimeout(timer);
  lastWritten = performance.now();
  history.replaceState(null, '', addressOf(store.place));
}

/**
 * Moves in a row with the same `run`, such as the keystrokes of a filter, are one step for Back.
 * @param {Partial<Place>} change
 * @param {string} [run]
 */
export function go(change, run = '') {
  const place = { ...store.place, ...change };
  if (addressOf(place) === addressOf(store.place)) {
    return;
  }
  if (!run || run !== lastRun) {
    rewrite();
    history.pushState(null, '', addressOf(place));
  } else {
    clearTimeout(timer);
    timer = setTimeout(rewrite, lastWritten + restMilliseconds - performance.now());
  }
  lastRun = run;
  arrive(place);
}

/** @param {Place} place */
function arrive(place) {
  if (place.checkpoint === store.place.checkpoint) {
    publish('place', within(place));
  } else {
    location.reload();
  }
}

/**
 * An address may have been edited.
 * @param {Place} place
 */
export function within(place) {
  const { nodes, columns } = store.source;
  return { ...place, node: place.node < nodes ? place.node : 0, sort: place.sort < columns ? place.sort : 0 };
}

/** The whole checkpoint, on the first tab. */
export function goHome() {
  go({ ...usual, checkpoint: store.place.checkpoint });
}

export function followAddress() {
  publish('place', read());
  addEventListener('popstate', () => {
    clearTimeout(timer);
    lastRun = '';
    arrive(read());
  });
}
