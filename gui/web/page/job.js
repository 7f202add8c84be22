// The dialog that checks a job and starts it.
import { ask, coalesced, sentenceOf } from './api.js';
import { act, change, settled } from './choices.js';
import { button, dialog, input, part, select, show, showFault } from './dom.js';
import { exportButtons } from './exports.js';
import { onFix, reveal } from './fixes.js';
import { pulse } from './pulse.js';
import { store, subscribe } from './store.js';

export function setUp() {
  const { about, source } = store;
  let reshard = false;
  const conversion = () => part('job-conversion').hidden ? {} : {
    format: '', layout: select('job-layout').value, dtype: select('job-dtype').value,
    config: select('job-config').value,
  };
  const order = () => ({
    reshard, name: input('job-name').value.trim(), format: select('job-format').value,
    overwrite: input('job-overwrite').checked, verify: input('job-verify').checked,
    rank_memory: input('rank-memory').value, ...conversion(),
  });
  const check = coalesced(async () => {
    button('job-start').disabled = true;
    part('job-verdict').setAttribute('aria-busy', 'true');
    try {
      const revision = await settled();
      const { passed, verdict } = await ask('job', { ...order(), revision, dry_run: true });
      show('job-verdict', verdict ?? ['p', {}, '']);
      button('job-start').disabled = !passed || revision !== store.state.revision;
    } catch (error) {
      showFault('job-verdict', sentenceOf(error));
    }
    part('job-verdict').setAttribute('aria-busy', 'false');
  });

  select('job-format').append(...about.formats.map((name) => new Option(name)));
  select('job-layout').append(...about.layouts.map((name) => new Option(name)));
  select('job-dtype').append(...about.dtypes.map((name) => new Option(name)));
  select('job-config').append(...about.checkpoints.filter((other) => other.location !== source.location)
    .map((other) => new Option(`that of ${other.label}`, other.location)));
  part('job-folder').textContent = about.output_dir ? `It is written into ${about.output_dir}` : '';
  const names = { Restore: source.restore_name, Reshard: source.reshard_name, Convert: source.convert_name };
  for (const [verb, name] of Object.entries(names)) {
    button(verb.toLowerCase()).onclick = () => {
      reshard = verb === 'Reshard';
      if (reshard && !input('mesh').value.trim()) {
        reveal('mesh');
        throw new Error('Give the new mesh first, such as 4 or dp=4,tp=2');
      }
      part('job-title').textContent = button('job-start').textContent = verb;
      part('job-conversion').hidden = verb !== 'Convert';
      part('job-format-field').hidden = verb === 'Convert';
      input('job-name').value = name;
      input('job-overwrite').checked = false;
      part('job-verdict').textContent = 'Planning…';
      dialog('job').showModal();
      check();
    };
  }
  subscribe('state', () => {
    if (dialog('job').open) {
      button('job-start').disabled = true;
      check();
    }
  });
  const fail = (/** @type {unknown} */ error) => showFault('job-verdict', sentenceOf(error));
  part('job-exports').append(...exportButtons(() => act('job-text', order()), fail));
  onFix(part('job-verdict'), async ({ option, applies, place }) => {
    const control = document.getElementById(`job-${{ to: 'format', as: 'layout' }[option] ?? option}`);
    if (['to', 'as', 'config'].includes(option) && control?.offsetParent) {
      control.focus();
    } else if (applies) {
      await change('job-fix', { ...order(), ...place }).catch(fail);
    } else {
      dialog('job').close();
      reveal(option);
    }
  });
  button('job-cancel').onclick = () => dialog('job').close();
  part('job-form').oninput = check;
  part('job-form').onsubmit = async (event) => {
    event.preventDefault();
    button('job-start').disabled = true;
    try {
      await act('job', order());
      dialog('job').close();
      pulse();
    } catch (error) {
      fail(error);
    }
  };
}
