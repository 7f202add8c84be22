// The list of scans, checks and jobs, with their progress.
import { ask, coalesced } from './api.js';
import { change } from './choices.js';
import { make, part } from './dom.js';

const pollMilliseconds = 250;

/** @type {Map<number, string>} The state in which each task was last seen. */
const seen = new Map();

/** @param {import('./api.js').Task} task */
function addRow({ task, title }) {
  const stop = make('button', {}, 'Cancel');
  const row = make('li', { id: `task-${task}`, class: 'line-up' }, make('span', { class: 'clipped' }, title),
    make('progress', { 'aria-label': title }), make('span', { class: 'grows' }), stop);
  stop.onclick = () => (seen.get(task) === 'running' ? ask('cancel', { task }) : row.remove());
  part('tasks').prepend(row);
}

/** @param {import('./api.js').Task} task */
function update(task) {
  const row = document.getElementById(`task-${task.task}`);
  const [, bar, text, stop] = row?.children ?? [];
  if (!(bar instanceof HTMLProgressElement)) {
    return;
  }
  text.textContent = task.text;
  bar.value = task.done_bytes / Math.max(1, task.total_bytes);
  if (task.state !== 'running') {
    bar.hidden = true;
    text.setAttribute('role', 'status');
    text.classList.add(task.state === 'failed' ? 'alert' : 'dim');
    stop.textContent = 'Dismiss';
  }
}

/** Follows the tasks until none runs. */
export const watchTasks = coalesced(async () => {
  const { tasks } = await ask('tasks');
  let hasEnded = false;
  for (const task of tasks.reverse()) {
    if (!seen.has(task.task)) {
      addRow(task);
    }
    hasEnded ||= task.state !== 'running' && seen.get(task.task) !== task.state;
    seen.set(task.task, task.state);
    update(task);
  }
  if (hasEnded) {
    change('state');
  }
  if (tasks.some((task) => task.state === 'running')) {
    await new Promise((resume) => { setTimeout(resume, pollMilliseconds); });
    watchTasks();
  }
});
