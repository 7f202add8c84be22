// The Plan tab, and the summary below the tree.
import { ask, coalesced, Refusal, sentenceOf } from './api.js';
import { change, rewritesFields, settled } from './choices.js';
import { input, make, part, pointIn, select, show, showFault, tabList, textArea } from './dom.js';
import { onFix, reveal } from './fixes.js';
import { store, subscribe } from './store.js';

const textFields = {
  mesh: input('mesh'), preset: select('preset'), cut: select('cut'), rules: textArea('rules'), like: select('like'),
};

class Plan {
  /** @type {{node?: number, entry?: number}} */
  #subject = {};
  /** @type {{x: number, y: number} | {cell: number} | null} */
  #pointed = null;
  #cell = 0;
  #cells = 0;
  #isPlanned = false;
  /** That of the verdict on show, by which its problems are numbered. */
  #rankMemory = '';

  /** @param {HTMLElement} panel */
  constructor(panel) {
    const { about, source } = store;
    input('mesh').placeholder = `as saved (${source.mesh}); try 6 or dp=3,tp=4`;
    textArea('rules').title = about.rules_help;
    select('preset').append(...about.layout_presets.map((name) => new Option(name)));
    select('like').append(...about.checkpoints.map(({ label, location }) => new Option(label, location)));
    part('target').hidden = about.checkpoints.length < 2;
    for (const field of [...Object.values(textFields), input('strict')]) {
      field.oninput = () => this.#sendFields(field.matches('#mesh, #rules') ? field.id : '');
    }
    input('rank-memory').onchange = this.#replan;
    onFix(part('verdict'), async ({ option, applies, place }) => {
      if (applies) {
        await change('plan-fix', { rank_memory: this.#rankMemory, ...place });
      } else {
        reveal(option);
      }
    });
    tabList('plan-tabs');
    part('shards').onpointermove = (event) => this.#point(pointIn(event, '#shards .new'));
    part('shards').onkeydown = ({ key }) => {
      const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[key];
      this.#point(step && this.#cells > 0 ? { cell: (this.#cell + step + this.#cells) % this.#cells } : null);
    };

    panel.addEventListener('followed', ({ target }) => {
      const entry = /** @type {Element} */ (target).getAttribute('data-entry');
      if (entry !== null) {
        this.#subject = { node: store.place.node, entry: Number(entry) };
        part('moves-title').click();
        this.#drawShards();
      }
    });
    subscribe('state', (cause) => this.#follow(rewritesFields(cause)));
    this.#follow(true);
  }

  /** @param {boolean} rewrites */
  #follow(rewrites) {
    const { fields } = store.state;
    if (rewrites) {
      // A recipe may name a step of a served run.
      if (![...textFields.like.options].some(({ value }) => value === fields.like)) {
        textFields.like.append(new Option(fields.like, fields.like));
        part('target').hidden = false;
      }
      for (const [name, field] of Object.entries(textFields)) {
        field.value = fields[/** @type {keyof typeof textFields} */ (name)];
      }
      input('strict').checked = fields.strict;
    }
    this.#subject = { node: this.#subject.node };
    this.#replan();
  }

  /** @param {string} cause */
  show(cause) {
    if (cause === 'place') {
      this.#subject = { node: store.place.node };
      this.#pointed = null;
      this.#drawShards();
    }
  }

  /** @param {string} typing */
  #sendFields(typing) {
    const fields = Object.fromEntries(Object.entries(textFields).map(([name, field]) => [name, field.value]));
    change('fields', { fields: { ...fields, strict: input('strict').checked }, typing }).catch((error) => {
      this.#replan();
      // What the server says of the fields is shown in the verdict.
      if (!(error instanceof Refusal)) {
        throw error;
      }
    });
  }

  #replan = coalesced(async () => {
    const markBusy = (/** @type {boolean} */ isBusy) =>
      ['summary', 'verdict'].forEach((id) => part(id).setAttribute('aria-busy', String(isBusy)));
    markBusy(true);
    this.#rankMemory = input('rank-memory').value;
    const given = { rank_memory: this.#rankMemory };
    try {
      await settled();
      const plan = await ask('plan', given);
      for (const id of /** @type {const} */ (['verdict', 'ranks', 'totals', 'leaves'])) {
        show(id, plan[id]);
      }
      const warning = make('span', { class: 'alert' }, plan.passed ? '' : ` · ✗ ${plan.problems}; see the Plan tab`);
      part('summary').replaceChildren(plan.summary, warning);
      input('rank').max = String(plan.rank_count - 1);
      this.#isPlanned = true;
    } catch (error) {
      showFault('verdict', sentenceOf(error));
      part('summary').replaceChildren(make('span', { class: 'alert' }, `✗ ${sentenceOf(error)}`));
      this.#isPlanned = false;
      if (error instanceof Refusal) {
        await ask('plan-fault', given).then(({ verdict }) => show('verdict', verdict), () => {});
      }
    }
    for (const id of ['moves', 'totals', 'leaves']) {
      part(id).classList.toggle('stale', !this.#isPlanned);
    }
    markBusy(false);
    this.#pointed = null;
    this.#drawShards();
  });

  /** @param {{x: number, y: number} | {cell: number} | null} pointed */
  #point(pointed) {
    if (pointed) {
      this.#pointed = pointed;
      this.#drawShards();
    }
  }

  #drawShards = coalesced(async () => {
    if (!this.#isPlanned || part('plan-tab').hidden) {
      return;
    }
    try {
      const given = { rank_memory: input('rank-memory').value, ...this.#subject, ...this.#pointed };
      const answer = await ask('shards', given);
      show('shards', answer.panel);
      this.#cell = answer.cell ?? 0;
      this.#cells = answer.cells ?? 0;
    } catch (error) {
      showFault('shards', sentenceOf(error));
    }
  });
}

/** @type {import('./tabs.js').Tab} */
export const tab = { id: 'plan', title: 'Plan', isEager: true, mount: (panel) => new Plan(panel) };
