// Which checkpoint this is, and the ways to the other served ones and to the other steps of its run.
import { ask } from './api.js';
import { make, part, select } from './dom.js';
import { go } from './place.js';
import { store } from './store.js';

export function setUp() {
  const { about, source } = store;
  const hasSteps = source.steps.length > 1;
  const hasOthers = about.checkpoints.length > 1;
  const { label: title } = about.checkpoints[source.origin];
  document.title = `${title}${hasSteps ? `/${source.steps[source.step]}` : ''} – shardscope`;
  part('title').textContent = title;
  // The picker then says it.
  part('title').classList.toggle('unseen', hasOthers);
  part('title').title = source.location;
  part('headline').textContent = part('headline').title = source.headline;
  part('notes').replaceChildren(...source.notes.map((note) => make('p', { class: 'clipped', title: note }, note)));
  part('source-bar').hidden = source.notes.length === 0 && !source.can_join;

  const checkpoints = select('checkpoints');
  checkpoints.append(...about.checkpoints.map(({ label, location }) => make('option', { title: location }, label)));
  checkpoints.selectedIndex = source.origin;
  checkpoints.hidden = !hasOthers;
  checkpoints.onchange = () => go({ checkpoint: checkpoints.selectedIndex, node: 0, rank: -1 });

  const steps = select('steps');
  steps.append(...source.steps.map((name) => new Option(name)));
  steps.selectedIndex = source.step;
  steps.hidden = !hasSteps;
  steps.onchange = async () => {
    try {
      go(await ask('step', { step: steps.selectedIndex, node: store.place.node }));
    } catch (error) {
      steps.selectedIndex = source.step;
      throw error;
    }
  };
}
