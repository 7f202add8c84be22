// The tabs beside the tree. The place says which one is open.
import { button, make, markTab, part, tabList } from './dom.js';
import { go, goHome } from './place.js';
import { store, subscribe } from './store.js';

/**
 * @typedef {object} Tab
 * @property {string} id Its name in the address. Its panel is the element `ID-tab`, which is made if there is none.
 * @property {string} title
 * @property {(panel: HTMLElement) => TabView} mount Called once, when it is first opened.
 * @property {boolean} [isEager] Whether to mount it at once.
 * @property {() => boolean} [isOffered]
 * @typedef {object} TabView
 * @property {(cause: string) => unknown} show Called while it is open: with 'place' when it opens or the node changes,
 *   and with the cause of each new state.
 * @property {() => void} [hide]
 */

/** @param {Tab[]} all */
export function setUpTabs(all) {
  const tabs = all.filter((tab) => tab.isOffered?.() ?? true);
  /** @type {Map<Tab, TabView>} */
  const views = new Map();
  const viewOf = (/** @type {Tab} */ tab) => {
    const view = views.get(tab) ?? tab.mount(part(`${tab.id}-tab`));
    views.set(tab, view);
    return view;
  };
  for (const { id, title } of tabs) {
    part('tabs').append(make('button', { id: `${id}-title`, role: 'tab', 'aria-controls': `${id}-tab` }, title));
    if (!document.getElementById(`${id}-tab`)) {
      part('inspect').append(
        make('div', { id: `${id}-tab`, class: 'stack', role: 'tabpanel', 'aria-labelledby': `${id}-title` }));
    }
  }
  tabList('tabs', (position) => go({ tab: position === 0 ? '' : tabs[position].id }));
  tabs.filter((tab) => tab.isEager).forEach(viewOf);

  /** @type {Tab | undefined} */
  let open;
  let node = -1;
  const follow = () => {
    const wanted = tabs.find((tab) => tab.id === store.place.tab) ?? tabs[0];
    if (wanted === open && node === store.place.node) {
      return;
    }
    if (open && open !== wanted) {
      viewOf(open).hide?.();
    }
    open = wanted;
    node = store.place.node;
    markTab('tabs', tabs.indexOf(open));
    viewOf(open).show('place');
  };
  subscribe('place', follow);
  subscribe('state', (cause) => { viewOf(open ?? tabs[0]).show(cause); });
  button('home').onclick = goHome;
  follow();
}
