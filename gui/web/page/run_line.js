// The steps of a run along a line, and the trace of some tensors through them.
import { ask, askOnce, coalesced, sentenceOf } from './api.js';
import { make } from './dom.js';
import { go } from './place.js';
import { pulse } from './pulse.js';
import { store, subscribe } from './store.js';
import { legendOf, shaded } from './swatches.js';

/**
 * @typedef {{label: string, shade: import('./swatches.js').Shade, mark: string, is_bad: boolean,
 *   sentence: string}} Step
 * @typedef {{key: import('./swatches.js').Swatch, heights: (number | null)[]}} Curve
 */

/**
 * @param {'svg' | 'path'} tag
 * @param {Record<string, string>} attributes
 */
function shape(tag, attributes) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  return element;
}

/**
 * @param {Curve[]} curves
 * @param {number} steps
 */
function plotOf(curves, steps) {
  const plot = shape('svg', { viewBox: `0 0 ${steps} 1`, preserveAspectRatio: 'none', 'aria-hidden': 'true' });
  curves.forEach(({ key, heights }, position) => {
    const points = heights.map((height, step) => (height === null ? '' : `${step + 0.5} ${1 - height}`));
    const line = points.map((point, step) => point && (points[step - 1] ? 'L' : 'M') + point).join('');
    const dots = points.map((point) => point && `M${point}h0`).join('');
    plot.append(shaded(shape('path', { d: line, class: position === 0 ? '' : 'dashed' }), key.shade),
      shaded(shape('path', { d: dots, class: 'dots' }), key.shade));
  });
  return plot;
}

export class RunLine {
  #legend = make('div', { id: 'run-legend', class: 'legend grows' });
  #name = make('span', { id: 'trace-subject', class: 'clipped' });
  #trace = make('button', { title: 'Read the chosen tensors in every step, for their norm and their change' }, 'Trace');
  #line = make('div', { id: 'run-line', role: 'group', 'aria-label': 'The run' });
  #reading = make('p', { id: 'run-reading', role: 'status' }, 'Reading the steps…');
  element = make('div', { id: 'run-pane' },
    make('div', { class: 'line-up' }, make('b', {}, 'Run'), this.#legend, this.#name, this.#trace),
    this.#line, this.#reading);

  /** @type {object} What `trace` is given. */
  #subject = {};
  #verdict = '';
  /** @type {number | undefined} The trace that this page started, until it ends. */
  #task;

  constructor() {
    this.#trace.onclick = async () => {
      if (this.#task === undefined) {
        ({ task: this.#task } = await askOnce('trace', this.#subject));
      } else {
        await ask('cancel', { task: this.#task });
      }
      pulse();
    };
    subscribe('tasks', () => this.#followTask());
    new ResizeObserver(() => this.#thinLabels()).observe(this.#line);
    this.#refresh();
  }

  /**
   * @param {object} subject A node, or cells of the map.
   * @param {string} [name]
   */
  async aimAt(subject, name) {
    this.#subject = subject;
    const text = name ?? (await ask('trace-subject', subject)).name;
    if (this.#subject === subject) {
      this.#name.textContent = this.#name.title = text;
    }
  }

  /** @param {string} verdict */
  #say(verdict) {
    this.#reading.textContent = this.#reading.title = this.#verdict = verdict;
  }

  #followTask() {
    const task = store.tasks.find((each) => each.task === this.#task);
    if (!task) {
      return;
    }
    const isRunning = task.state === 'running';
    this.#trace.textContent = isRunning ? 'Cancel' : 'Trace';
    if (isRunning) {
      this.#say(`Reading the steps… ${Math.floor(100 * task.done_bytes / Math.max(1, task.total_bytes))}%`);
      return;
    }
    this.#task = undefined;
    // This pane says the same.
    ask('dismiss', { task: task.task }).then(pulse);
    if (task.state === 'done') {
      this.#refresh();
    } else {
      this.#say(task.text);
    }
  }

  #refresh = coalesced(async () => {
    try {
      /** @type {{steps: Step[], curves: Curve[], verdict: string, subject?: string}} */
      const { steps, curves, verdict, subject } = await ask('run');
      this.#legend.replaceChildren(...legendOf(curves.map((curve) => curve.key)));
      this.#line.classList.toggle('traced', subject !== undefined);
      this.#line.replaceChildren(...steps.map((step, at) => this.#stepButton(step, at)), plotOf(curves, steps.length));
      this.#thinLabels();
      this.#say(verdict.includes(subject ?? '') ? verdict : `Traced ${subject}. ${verdict}`);
    } catch (error) {
      this.#say(sentenceOf(error));
    }
  });

  /**
   * @param {Step} step
   * @param {number} position
   */
  #stepButton({ label, shade, mark, is_bad: isBad, sentence }, position) {
    const isOpen = position === store.source.step;
    const style = mark ? `marked ${isBad ? 'alert' : 'good'}` : 'dim';
    const button = shaded(make('button', { class: style, 'aria-current': isOpen, tabindex: isOpen ? 0 : -1 },
      make('span', {}, `${label} ${mark}`.trim())), shade);
    button.onclick = async () => go(await ask('step', { step: position, node: store.place.node }));
    // Not on entering, since the line grows under a pointer that rests on Trace.
    button.onpointermove = button.onfocus = () => { this.#reading.textContent = sentence; };
    button.onpointerleave = button.onblur = () => this.#say(this.#verdict);
    button.onkeydown = ({ key }) => {
      const all = [...this.#line.querySelectorAll('button')];
      all[{ ArrowLeft: position - 1, ArrowRight: position + 1, Home: 0, End: all.length - 1 }[key] ?? -1]?.focus();
    };
    return button;
  }

  /** The marked steps come first and make way for each other. Any other label that would touch one is left out. */
  #thinLabels() {
    const labels = /** @type {HTMLElement[]} */ (
      ['.marked span', '.dim span'].flatMap((which) => [...this.#line.querySelectorAll(which)]));
    labels.forEach((label) => label.style.removeProperty('translate'));
    const boxes = labels.map((label) => label.getBoundingClientRect());
    const whole = this.#line.getBoundingClientRect();
    /** @type {number[][]} */
    const taken = [];
    labels.forEach((label, i) => {
      const { left, width } = boxes[i];
      let start = Math.max(whole.left, Math.min(left, whole.right - width));
      const touched = () => taken.find(([from, to]) => start < to + 6 && from < start + width + 6);
      const other = label.matches('.marked span') && touched();
      if (other) {
        start = other[1] + 6 + width > whole.right ? other[0] - width - 7 : other[1] + 7;
      }
      label.style.translate = `${start - left}px`;
      label.style.opacity = touched() ? '0' : '';
      if (!touched()) {
        taken.push([start, start + width]);
      }
    });
  }
}
