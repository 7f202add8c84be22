// The dialog that checks a job and starts it.
import { ask, coalesced, sentenceOf } from './api.js';
import { settled } from './choices.js';
import { button, dialog, input, part, select, show, showFault } from './dom.js';
import { watchTasks } from './tasks.js';

/**
 * @param {import('./api.js').About} about
 * @param {import('./api.js').Served} served
 */
export function setUpJobs(about, served) {
  let reshard = false;
  const conversion = () => part('job-conversion').hidden ? {} : {
    format: '', layout: select('job-layout').value, dtype: select('job-dtype').value,
    config: select('job-config').value,
  };
  const order = async () => ({
    revision: await settled(), reshard, name: input('job-name').value.trim(), format: select('job-format').value,
    overwrite: input('job-overwrite').checked, verify: input('job-verify').checked,
    rank_memory: input('rank-memory').value, ...conversion(),
  });
  const check = coalesced(async () => {
    button('job-start').disabled = true;
    try {
      const { passed, verdict } = await ask('job', { ...await order(), dry_run: true });
      show('job-verdict', verdict ?? ['p', {}, '']);
      button('job-start').disabled = !passed;
    } catch (error) {
      showFault('job-verdict', sentenceOf(error));
    }
  });

  select('job-format').append(...about.formats.map((name) => new Option(name)));
  select('job-layout').append(...about.layouts.map((name) => new Option(name)));
  select('job-dtype').append(...about.dtypes.map((name) => new Option(name)));
  select('job-config').append(...about.checkpoints.filter((other) => other !== served)
    .map((other) => new Option(`that of ${other.title}`, other.location)));
  part('job-folder').textContent = about.output_dir ? `It is written into ${about.output_dir}` : '';
  const names = { Restore: served.restore_name, Reshard: served.reshard_name, Convert: served.convert_name };
  for (const [verb, name] of Object.entries(names)) {
    button(verb.toLowerCase()).onclick = () => {
      reshard = verb === 'Reshard';
      if (reshard && !input('mesh').value.trim()) {
        part('plan-title').click();
        input('mesh').focus();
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
  button('job-cancel').onclick = () => dialog('job').close();
  part('job-form').oninput = check;
  part('job-form').onsubmit = async (event) => {
    event.preventDefault();
    button('job-start').disabled = true;
    try {
      await ask('job', await order());
      dialog('job').close();
      watchTasks();
    } catch (error) {
      showFault('job-verdict', sentenceOf(error));
    }
  };
}
