// The Plan tab, and the summary below the tree.
import { ask, coalesced, sentenceOf } from './api.js';
import { change, onChange, rewritesFields, settled } from './choices.js';
import { input, make, part, pointIn, select, show, showFault, tabList, textArea } from './dom.js';

const textFields = {
  mesh: input('mesh'), preset: select('preset'), cut: select('cut'), rules: textArea('rules'), like: select('like'),
};

export class Plan {
  /** @type {{node?: number, entry?: number}} */
  #subject = {};
  /** @type {{x: number, y: number} | {cell: number} | null} */
  #pointed = null;
  #cell = 0;
  #cells = 0;
  #isPlanned = false;

  /**
   * @param {import('./api.js').About} about
   * @param {import('./api.js').Served} served
   */
  constructor(about, served) {
    input('mesh').placeholder = `as saved (${served.mesh}); try 6 or dp=3,tp=4`;
    textArea('rules').title = about.rules_help;
    select('preset').append(...about.layout_presets.map((name) => new Option(name)));
    select('like').append(...about.checkpoints.map(({ location }) => new Option(location, location)));
    part('target').hidden = about.checkpoints.length < 2;
    for (const field of [...Object.values(textFields), input('strict')]) {
      field.oninput = () => this.#sendFields(field.matches('#mesh, #rules') ? field.id : '');
    }
    input('rank-memory').onchange = this.#replan;
    tabList('plan-tabs', () => {});
    part('shards').onpointermove = (event) => this.#point(pointIn(event, '#shards .new'));
    part('shards').onkeydown = ({ key }) => {
      const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[key];
      this.#point(step && this.#cells > 0 ? { cell: (this.#cell + step + this.#cells) % this.#cells } : null);
    };

    let isFirst = true;
    onChange(({ fields }, route) => {
      if (isFirst || rewritesFields(route)) {
        for (const [name, field] of Object.entries(textFields)) {
          field.value = fields[/** @type {keyof typeof textFields} */ (name)];
        }
        input('strict').checked = fields.strict;
      }
      isFirst = false;
      this.#subject = { node: this.#subject.node };
      this.#replan();
    });
  }

  /**
   * @param {number} node
   * @param {number} [entry]
   */
  show(node, entry) {
    this.#subject = { node, entry };
    this.#pointed = null;
    if (entry !== undefined) {
      part('moves-title').click();
    }
    this.#drawShards();
  }

  /** @param {string} typing */
  #sendFields(typing) {
    const fields = Object.fromEntries(Object.entries(textFields).map(([name, field]) => [name, field.value]));
    change('fields', { fields: { ...fields, strict: input('strict').checked }, typing }).catch(this.#replan);
  }

  #replan = coalesced(async () => {
    part('summary').setAttribute('aria-busy', 'true');
    try {
      await settled();
      const plan = await ask('plan', { rank_memory: input('rank-memory').value });
      for (const id of /** @type {const} */ (['verdict', 'ranks', 'totals', 'leaves'])) {
        show(id, plan[id]);
      }
      const warning = make('span', { class: 'alert' }, plan.passed ? '' : ' · ✗ see the Plan tab');
      part('summary').replaceChildren(plan.summary, warning);
      this.#isPlanned = true;
    } catch (error) {
      showFault('verdict', sentenceOf(error));
      part('summary').replaceChildren(make('span', { class: 'alert' }, `✗ ${sentenceOf(error)}`));
      this.#isPlanned = false;
    }
    for (const id of ['moves', 'totals', 'leaves']) {
      part(id).classList.toggle('stale', !this.#isPlanned);
    }
    part('summary').setAttribute('aria-busy', 'false');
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
