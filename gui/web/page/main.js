// Puts the page together.
import { ask, checkpoint, coalesced, sentenceOf } from './api.js';
import { change, onChange } from './choices.js';
import { button, input, make, part, select, show, tabList } from './dom.js';
import { setUpJobs } from './job.js';
import { Plan } from './plan.js';
import { setUpRecipes } from './recipes.js';
import { watchTasks } from './tasks.js';
import { Tree } from './tree.js';
import { Values } from './values.js';

/** @param {unknown} error */
function raiseBanner(error) {
  part('fault').textContent = sentenceOf(error);
  part('banner').hidden = false;
}

addEventListener('unhandledrejection', (event) => raiseBanner(event.reason));
addEventListener('error', (event) => event.error && raiseBanner(event.error));
button('dismiss').onclick = () => { part('banner').hidden = true; };

const about = await ask('about');
const served = about.checkpoints[checkpoint];
if (!served) {
  throw new Error('That checkpoint is not served; use the address that the server printed');
}
document.title = `${served.title} – shardscope`;
part('title').textContent = served.title;
part('headline').textContent = served.headline;
select('checkpoints').append(...about.checkpoints.map(({ title }) => new Option(title)));
select('checkpoints').selectedIndex = checkpoint;
select('checkpoints').hidden = about.checkpoints.length < 2;
select('checkpoints').onchange = () => { location.search = `checkpoint=${select('checkpoints').selectedIndex}`; };

const showNode = coalesced(async () => {
  if (!part('node-tab').hidden) {
    show('node-tab', (await ask('node', { node: tree.node })).panel);
  }
});

function showTab() {
  showNode();
  plan.show(tree.node);
  if (part('values-tab').hidden) {
    values.stop();
  } else {
    values.show(tree.node);
  }
}

/** @param {Event} event */
function followLink(event) {
  const link = /** @type {Element} */ (event.target).closest('[data-node]');
  if (link) {
    const entry = link.getAttribute('data-entry');
    tree.reveal(Number(link.getAttribute('data-node')));
    plan.show(tree.node, entry === null ? undefined : Number(entry));
  }
}

const values = new Values();
const plan = new Plan(about, served);
const tree = new Tree(showTab);
tabList('tabs', showTab);
setUpJobs(about, served);
setUpRecipes(served);

onChange((state, route) => {
  part('banner').hidden ||= route !== 'state';
  button('undo').disabled = !state.can_undo;
  button('redo').disabled = !state.can_redo;
  button('skip-damaged').hidden = state.damaged === 0;
  part('alarms').replaceChildren(
    ...state.alarms.map(({ node, sentence }) => make('li', { 'data-node': node, tabindex: 0 }, sentence)));
  showNode();
});

for (const route of /** @type {const} */ (['undo', 'redo', 'skip-damaged'])) {
  button(route).onclick = () => change(route);
}
for (const route of /** @type {const} */ (['scan', 'verify'])) {
  button(route).onclick = () => ask(route).then(watchTasks);
}
select('presets').append(...about.presets.map((name) => new Option(name)));
select('presets').onchange = () => {
  change('preset', { name: select('presets').value });
  select('presets').value = '';
};

document.querySelector('main')?.addEventListener('click', followLink);
document.onkeydown = (event) => {
  const target = /** @type {Element} */ (event.target);
  if (target.matches('input:not([type="checkbox"]), textarea, dialog *')) {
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
};

await change('state');
await watchTasks();
