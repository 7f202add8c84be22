// The list of scans, checks and jobs, with their progress.
import { ask } from './api.js';
import { make, part } from './dom.js';
import { pulse } from './pulse.js';
import { store, subscribe } from './store.js';

/** @typedef {import('./api.js').Task} Task */

/** @type {Map<number, {row: HTMLElement, update: (task: Task) => void}>} */
const listed = new Map();

/** @param {Task} task */
function addRow({ task, title }) {
  const bar = make('progress', { 'aria-label': title });
  const text = make('span', { class: 'grows' });
  const stop = make('button', {});
  const row = make('li', { class: 'line-up' }, make('span', { class: 'clipped' }, title), bar, text, stop);
  part('tasks').prepend(row);
  const update = (/** @type {Task} */ now) => {
    const isRunning = now.state === 'running';
    // Text that is written again loses its selection, and is read out again.
    if (text.textContent !== now.text) {
      text.textContent = now.text;
    }
    bar.value = now.done_bytes / Math.max(1, now.total_bytes);
    bar.hidden = !isRunning;
    stop.textContent = isRunning ? 'Cancel' : 'Dismiss';
    stop.onclick = () => ask(isRunning ? 'cancel' : 'dismiss', { task }).then(pulse);
    if (!isRunning) {
      text.setAttribute('role', 'status');
      text.classList.add(now.state === 'failed' ? 'alert' : 'dim');
    }
  };
  return { row, update };
}

export function setUp() {
  subscribe('tasks', () => {
    for (const [number, { row }] of listed) {
      if (!store.tasks.some((task) => task.task === number)) {
        row.remove();
        listed.delete(number);
      }
    }
    for (const task of [...store.tasks].reverse()) {
      const entry = listed.get(task.task) ?? addRow(task);
      listed.set(task.task, entry);
      entry.update(task);
    }
  });
}
