// Keeps this page in step with the server: its tasks, and the choices of other tabs.
import { ask, coalesced } from './api.js';
import { catchUp } from './choices.js';
import { publish, store } from './store.js';

const busyMilliseconds = 250;
const idleMilliseconds = 1000;

let timer = 0;
/** @type {Set<number>} */
const ended = new Set();

/** Asks now, and from then on. Call it after starting a task. */
export const pulse = coalesced(async () => {
  clearTimeout(timer);
  try {
    const { tasks, revision } = await ask('pulse');
    const known = ended.size;
    tasks.filter((task) => task.state !== 'running').forEach((task) => ended.add(task.task));
    publish('tasks', tasks);
    if (ended.size > known || (revision > store.state.revision && store.unsent === 0)) {
      await catchUp();
    }
  } finally {
    const isBusy = store.tasks.some((task) => task.state === 'running');
    timer = setTimeout(pulse, isBusy ? busyMilliseconds : idleMilliseconds);
  }
});

export function setUp() {
  // A hidden tab's timers are slowed.
  document.addEventListener('visibilitychange', pulse);
  addEventListener('focus', pulse);
  pulse();
}
