// The Values tab: the current row's tensor.
import { store } from './store.js';
import { ValuesView } from './values_view.js';

/** @type {import('./tabs.js').Tab} */
export const tab = {
  id: 'values',
  title: 'Values',
  mount(panel) {
    const view = new ValuesView(panel, '');
    return { show: (cause) => cause === 'place' && view.show({ node: store.place.node }), hide: () => view.stop() };
  },
};
