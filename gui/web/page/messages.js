// What the page says of itself: faults, short notices, and the state of the connection.
import { sentenceOf } from './api.js';
import { button, part } from './dom.js';
import { store, subscribe } from './store.js';

let noticeTimer = 0;

/** @param {string} sentence */
export function notice(sentence) {
  part('notice').textContent = sentence;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => { part('notice').textContent = ''; }, 4000);
}

/** @param {unknown} error */
function raiseBanner(error) {
  part('fault').textContent = sentenceOf(error);
  part('banner').hidden = false;
}

function showConnection() {
  const { isConnected, unsent } = store;
  const waiting = unsent === 1 ? ' 1 change is waiting to be sent.' : ` ${unsent} changes are waiting to be sent.`;
  const lost = 'The server does not answer; check that it and the SSH tunnel still run. The page keeps trying.';
  part('connection').textContent = isConnected ? 'Connected' : 'Not connected';
  part('connection').className = isConnected ? 'good' : 'alert';
  part('offline').hidden = isConnected;
  part('offline').textContent = isConnected ? '' : lost + (unsent > 0 ? waiting : '');
  part('tasks').classList.toggle('stale', !isConnected);
}

/** Whatever a part throws is shown in the banner. */
export function setUpMessages() {
  addEventListener('unhandledrejection', (event) => raiseBanner(event.reason));
  addEventListener('error', (event) => event.error && raiseBanner(event.error));
  addEventListener('beforeunload', (event) => !store.isConnected && store.unsent > 0 && event.preventDefault());
  button('dismiss').onclick = () => { part('banner').hidden = true; };
  subscribe('state', (cause) => {
    part('banner').hidden ||= cause !== 'findings' && cause !== 'elsewhere';
    if (cause === 'elsewhere') {
      notice('Changed in another tab');
    }
  });
  subscribe('isConnected', showConnection);
  subscribe('unsent', showConnection);
  showConnection();
}
