// The dialog that goes to a served checkpoint by its address. The server opens no other.
import { ask, sentenceOf } from './api.js';
import { button, make, showFault } from './dom.js';
import { go } from './place.js';
import { store } from './store.js';

const help = 'This server opens only what its command line names. For any other address, start it again as ' +
  '“shardscope serve ADDRESS”.';

function openDialog() {
  const field = make('input', { id: 'address', 'aria-label': 'Address', list: 'addresses', spellcheck: false,
    autocomplete: 'off', placeholder: 'hf://OWNER/NAME, s3://…, gs://… or https://…' });
  const served = make('datalist', { id: 'addresses' },
    ...store.about.checkpoints.map(({ label, location }) => new Option(label, location)));
  const fault = make('div', { id: 'address-fault', role: 'alert' });
  const [cancel, open] = ['Cancel', 'Open'].map((title) => make('button', {}, title));
  const box = make('dialog', { id: 'addressing', 'aria-label': 'Open address' }, make('div', { class: 'stack' },
    make('h2', {}, 'Open address'), make('p', {}, help), field, served, fault,
    make('div', { class: 'line-up' }, make('span', { class: 'grows' }), cancel, open)));
  cancel.onclick = () => box.close();
  open.onclick = () => ask('address', { address: field.value }).then(({ checkpoint }) => {
    if (box.open) {
      box.close();
      go({ checkpoint, node: 0, rank: -1 });
    }
  }, (error) => box.open && showFault(fault.id, sentenceOf(error)));
  field.onkeydown = (event) => event.key === 'Enter' && open.click();
  box.onclose = () => box.remove();
  document.body.append(box);
  box.showModal();
}

export function setUp() {
  button('open-address').onclick = openDialog;
}
