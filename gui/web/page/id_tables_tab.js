// The Id tables tab: what each table holds, and where one id lies.
import { ask, coalesced, sentenceOf } from './api.js';
import { make } from './dom.js';
import { store } from './store.js';

/** @type {import('./tabs.js').Tab} */
export const tab = {
  id: 'ids',
  title: 'Id tables',
  isOffered: () => store.source.has_id_tables,
  mount(panel) {
    const id = make('input', { class: 'grows', placeholder: 'A raw id, to see its rank and row' });
    const hashSize = make('input', { class: 'grows', placeholder: 'input_hash_size, to check the routing' });
    const report = make('pre', { id: 'id-report', class: 'scrolls', tabindex: 0 }, 'Reading…');
    panel.append(make('div', { class: 'line-up' }, make('label', { class: 'grows' }, 'Look up', id),
      make('label', { class: 'grows' }, 'Hash size', hashSize)), report);
    const refresh = coalesced(async () => {
      report.textContent = await ask('id-tables', { id: id.value, hash_size: hashSize.value })
        .then(({ text }) => text, sentenceOf);
    });
    panel.oninput = refresh;
    refresh();
    return { show() {} };
  },
};
