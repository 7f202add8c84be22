// The jobs that start from what a person wants. Each is a form that the server makes anew after every change.
import { ask, coalesced, sentenceOf } from './api.js';
import { act, change, settled } from './choices.js';
import { input, make, part, show, showFault } from './dom.js';
import { exportButtons } from './exports.js';
import { onFix, reveal } from './fixes.js';
import { FormView } from './form_view.js';
import { pulse } from './pulse.js';
import { store, subscribe } from './store.js';

/** @typedef {{name: string, title: string, verb: string, purpose: string}} Intent */

const servedOnly = 'Only the checkpoints that were named to \'shardscope serve\' can be chosen.';

class IntentDialog {
  /** @type {{intent: string, values: Record<string, string>, applied?: number, rank_memory: string}} */
  #request;
  /** Rises with each change, so that an answer to an older form is not shown. */
  #edits = 0;
  #view = new FormView((name, value) => {
    this.#request.values[name] = value;
    this.update();
  });
  #verdict = make('div', { id: 'intent-verdict', role: 'status' }, 'Planning…');
  #remark = make('p', { id: 'intent-remark', class: 'dim' });
  #exports = make('fieldset', { class: 'line-up grows' },
    ...exportButtons(() => act('intent-text', this.#request), (error) => this.#fail(error)));
  #start;
  #box;

  /** @param {Intent} intent */
  constructor({ name, title, verb, purpose }) {
    this.#request = { intent: name, values: {}, rank_memory: input('rank-memory').value };
    this.#start = make('button', { id: 'intent-start', class: 'main' }, verb);
    const cancel = make('button', { type: 'button' }, 'Cancel');
    const form = make('form', { class: 'stack' }, make('h2', { id: 'intent-title' }, title), make('p', {}, purpose),
      make('div', { class: 'body' }, this.#view.element, this.#remark, this.#verdict),
      make('div', { class: 'line-up' }, this.#exports, cancel, this.#start));
    this.#box = make('dialog', { id: 'intent', 'aria-labelledby': 'intent-title' }, form);
    cancel.onclick = () => this.#close();
    this.#box.onclose = () => this.#close();
    form.onsubmit = (event) => {
      event.preventDefault();
      this.#run().catch((error) => this.#fail(error));
    };
    onFix(this.#verdict, (pressed) => this.#takeFix(pressed).catch((error) => this.#fail(error)));
    document.body.append(this.#box);
    this.#box.showModal();
    this.update();
  }

  update() {
    ++this.#edits;
    this.#start.disabled = this.#exports.disabled = true;
    this.#verdict.setAttribute('aria-busy', 'true');
    this.#refresh();
  }

  #refresh = coalesced(async () => {
    const edits = this.#edits;
    const isCurrent = () => edits === this.#edits && this.#box.open;
    if (!isCurrent()) {
      return;
    }
    try {
      const given = { ...this.#request, revision: await settled() };
      const { obstacle, fields } = await ask('intent-form', given);
      if (!isCurrent()) {
        return;
      }
      this.#showForm(obstacle, fields);
      const plan = obstacle ? null : await ask('intent-plan', given);
      if (plan && isCurrent()) {
        show(this.#verdict.id, plan.verdict);
        this.#start.disabled = !plan.can_start;
        this.#exports.disabled = !plan.planned;
      }
    } catch (error) {
      if (isCurrent()) {
        this.#fail(error);
      }
    }
    this.#verdict.setAttribute('aria-busy', String(!isCurrent()));
  });

  /**
   * @param {string} obstacle
   * @param {import('./form_view.js').Field[]} fields
   */
  #showForm(obstacle, fields) {
    const { output_dir: folder } = store.about;
    const where = folder ? `It is written into ${folder}.`
      : 'This server was given no output folder, so copy the command to run the job.';
    const lacksChoice = fields.some(({ kind, name, choices }) =>
      kind === 'path' && name !== 'config' && choices.length < 2);
    this.#view.show(fields);
    this.#remark.textContent = obstacle || (lacksChoice ? `${where} ${servedOnly}` : where);
    this.#box.classList.toggle('obstructed', obstacle !== '');
  }

  /** @param {import('./fixes.js').Pressed} pressed */
  async #takeFix({ option, place }) {
    const edits = this.#edits;
    const { field, ...fixed } = await act('intent-fix', { ...this.#request, ...place });
    if (edits !== this.#edits) {
      return;
    }
    if (field === undefined) {
      Object.assign(this.#request, fixed);
      this.update();
    } else if (field) {
      this.#view.focus(field);
    } else {
      await change('intent-settings', this.#request);
      this.#close();
      reveal(option);
    }
  }

  async #run() {
    this.#start.disabled = true;
    await act('intent-start', this.#request);
    this.#close();
    pulse();
  }

  /** @param {unknown} error */
  #fail(error) {
    if (this.#box.open) {
      showFault(this.#verdict.id, sentenceOf(error));
    }
  }

  #close() {
    this.#box.close();
    this.#box.remove();
  }
}

export function setUp() {
  /** @type {IntentDialog | undefined} */
  let last;
  for (const intent of store.about.intents) {
    const opener = make('button', { id: `intent-${intent.name}`, title: intent.purpose }, intent.title);
    opener.onclick = () => { last = new IntentDialog(intent); };
    part('intents').append(opener);
  }
  subscribe('state', () => last?.update());
}
