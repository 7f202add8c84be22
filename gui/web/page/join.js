// The dialog that joins the pieces of ranks. The joined checkpoint has an address and choices of its own.
import { ask, sentenceOf } from './api.js';
import { button, make, showFault } from './dom.js';
import { go } from './place.js';
import { store } from './store.js';

const help = 'The files do not record how each tensor was cut, and a wrong dimension often fits too, so choose as ' +
  'the model\'s code does. Replicated copies are compared when they are read. No file is changed.';

function openDialog() {
  const body = make('tbody', {});
  const summary = make('div', { id: 'join-summary', class: 'grows', role: 'status' }, 'Reading…');
  const [llama, cancel, join] = ['Use the Llama layout', 'Cancel', 'Join'].map((title) => make('button', {}, title));
  const head = make('tr', {},
    ...['Name', 'Pieces', 'Join', 'Result'].map((text) => make('th', { scope: 'col' }, text)));
  const box = make('dialog', { id: 'joining', 'aria-label': 'Join ranks' }, make('div', { class: 'stack' },
    make('h2', {}, 'Join ranks'), make('p', {}, help),
    make('div', { class: 'framed' }, make('table', {}, make('thead', {}, head), body)),
    make('div', { class: 'line-up' }, llama, summary, cancel, join)));
  let isLlama = false;
  const choices = () => [...body.querySelectorAll('select')].map((list) => list.selectedIndex);
  const count = () => {
    const apart = choices().filter((choice) => choice === 0).length;
    summary.textContent = apart === 0 ? 'Every row is joined.' : `${apart} of ${choices().length} kept apart.`;
  };
  const fail = (/** @type {unknown} */ error) => box.open && showFault(summary.id, sentenceOf(error));
  const fill = async (/** @type {boolean} */ asLlama) => {
    const { rows } = await ask('joinings', { llama: asLlama });
    isLlama = asLlama;
    body.replaceChildren(...rows.map((row) => {
      const list = make('select', { 'aria-label': `How to join ${row.pattern}` },
        ...row.choices.map(({ name }) => new Option(name)));
      list.selectedIndex = row.chosen;
      const result = make('td', {}, row.choices[row.chosen].result);
      list.onchange = () => {
        result.textContent = row.choices[list.selectedIndex].result;
        count();
      };
      return make('tr', {}, make('th', { scope: 'row' }, row.pattern + (row.names > 1 ? ` (${row.names} names)` : '')),
        make('td', {}, row.pieces), make('td', {}, list), result);
    }));
    join.disabled = false;
    count();
  };
  join.disabled = true;
  llama.onclick = () => fill(true).catch(fail);
  cancel.onclick = () => box.close();
  join.onclick = () => ask('join', { choices: choices(), llama: isLlama, node: store.place.node }).then((place) => {
    box.close();
    go(place);
  }, fail);
  box.onclose = () => box.remove();
  document.body.append(box);
  box.showModal();
  fill(false).catch(fail);
}

export function setUp() {
  button('join-ranks').hidden = !store.source.can_join;
  button('join-ranks').onclick = openDialog;
}
