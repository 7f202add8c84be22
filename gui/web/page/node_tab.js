// The Node tab: the facts about the current row.
import { ask, coalesced } from './api.js';
import { show } from './dom.js';
import { store } from './store.js';

/** @type {import('./tabs.js').Tab} */
export const tab = {
  id: 'node',
  title: 'Node',
  mount(panel) {
    panel.className = 'scrolls';
    panel.tabIndex = 0;
    return { show: coalesced(async () => show(panel.id, (await ask('node', { node: store.place.node })).panel)) };
  },
};
