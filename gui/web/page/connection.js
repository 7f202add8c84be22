// Requests that outlast a broken tunnel: one that gets no answer is sent again when the server is back.
import { publish } from './store.js';

const retryMilliseconds = 1000;
/** A tunnel can also hang. So long a silence after a trivial request counts as a loss. */
const patienceMilliseconds = 8000;
/** For a request that fails although the server answers others. */
const mostTries = 5;

/** Aborts the requests that were under way when the connection was lost. */
let line = new AbortController();
/** @type {Promise<void> | null} */
let reconnecting = null;

/**
 * @param {string} route
 * @param {string} body
 * @param {(AbortSignal | undefined)[]} signals
 */
async function post(route, body, signals) {
  const signal = AbortSignal.any(signals.filter((each) => each !== undefined));
  const response = await fetch(`api/${route}`, { method: 'POST', body, signal });
  return { status: response.status, answer: await response.json() };
}

async function reconnect() {
  line.abort();
  line = new AbortController();
  publish('isConnected', false);
  for (let status = 0; status !== 200;) {
    await new Promise((resume) => { setTimeout(resume, retryMilliseconds); });
    ({ status } = await post('tasks', '{}', [AbortSignal.timeout(patienceMilliseconds)]).catch(() => ({ status: 0 })));
  }
  reconnecting = null;
  publish('isConnected', true);
}

/**
 * Resolves to the server's status and answer, however long it is away.
 * @param {string} route
 * @param {string} body
 * @param {AbortSignal} [signal]
 */
export async function send(route, body, signal) {
  for (let tries = 0; tries < mostTries; ++tries) {
    await reconnecting;
    const patience = route === 'pulse' ? AbortSignal.timeout(patienceMilliseconds) : undefined;
    try {
      return await post(route, body, [line.signal, signal, patience]);
    } catch {
      signal?.throwIfAborted();
      reconnecting ??= reconnect();
    }
  }
  throw new Error('The server did not answer that request; check the SSH tunnel, and try again');
}
