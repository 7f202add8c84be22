// What lies around the tree: undo, presets, scans, findings, links to nodes, and the keys of the whole page.
import { askOnce } from './api.js';
import { change } from './choices.js';
import { button, input, make, part } from './dom.js';
import { menuButton } from './menu.js';
import { go } from './place.js';
import { pulse } from './pulse.js';
import { store, subscribe } from './store.js';

function showState() {
  const { state } = store;
  button('undo').disabled = !state.can_undo;
  button('redo').disabled = !state.can_redo;
  button('skip-damaged').hidden = state.damaged === 0;
  part('alarms').replaceChildren(
    ...state.alarms.map(({ node, sentence }) => make('li', { 'data-node': node, tabindex: 0 }, sentence)));
}

/**
 * Any element with `data-node` leads to that node.
 * @param {Event} event
 */
function followLink(event) {
  const link = /** @type {Element} */ (event.target).closest('[data-node]');
  if (link) {
    go({ node: Number(link.getAttribute('data-node')) });
    link.dispatchEvent(new Event('followed', { bubbles: true }));
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (/** @type {Element} */ (event.target).matches('input:not([type="checkbox"]), textarea, dialog *')) {
    return;
  }
  const key = event.key.toLowerCase();
  if ((event.ctrlKey || event.metaKey) && (key === 'z' || key === 'y')) {
    event.preventDefault();
    change(key === 'y' || event.shiftKey ? 'redo' : 'undo');
  } else if (key === '/') {
    event.preventDefault();
    input('filter').select();
  } else if (key === 'enter') {
    followLink(event);
  }
}

export function setUp() {
  for (const route of ['undo', 'redo', 'skip-damaged']) {
    button(route).onclick = () => change(route);
  }
  for (const route of ['scan', 'verify']) {
    button(route).onclick = () => askOnce(route).then(pulse);
  }
  menuButton(button('presets'),
    () => store.about.presets.map((name) => ({ title: name, run: () => change('preset', { name }) })));
  document.querySelector('main')?.addEventListener('click', followLink);
  document.onkeydown = onKey;
  subscribe('state', showState);
  showState();
}
