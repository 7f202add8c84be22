// The Compare tab: what differs from another served checkpoint or step, and a picture of each difference.
import { ask, askOnce, coalesced, sentenceOf } from './api.js';
import { act } from './choices.js';
import { addStyle, make, showFault } from './dom.js';
import { pulse } from './pulse.js';
import { store, subscribe } from './store.js';
import { ValuesView } from './values_view.js';

/** @typedef {{difference: number, cells: string[], caption: string}} Difference */

const pageRows = 200;
/** With the order that a click on each gives. */
const titles = [['Change'], ['Path', 'path'], ['This → other'], ['Differing', 'differing'],
  ['Largest error', 'max_abs'], ['Relative norm', 'rel_norm']];

/** The other steps of the run, with the one before chosen, and then the other checkpoints. */
function otherChooser() {
  const { about, source, place } = store;
  const before = source.step === 0 ? 1 : source.step - 1;
  return make('select', { class: 'grows' },
    ...source.steps.flatMap((name, step) => (
      step === source.step ? [] : new Option(name, JSON.stringify({ step }), step === before, step === before))),
    ...about.checkpoints.flatMap(({ label }, other) => (
      other === place.checkpoint || (other === source.origin && source.steps.length > 1)
        ? [] : new Option(label, JSON.stringify({ other })))));
}

class Compare {
  #other = otherChooser();
  #start = make('button', {}, 'Compare');
  #verdict = make('div', { id: 'diff-verdict', role: 'status' });
  #head = make('tr', {});
  #body = make('tbody', {});
  #pager = make('div', { class: 'line-up' });
  #caption = make('p', { id: 'diff-caption', class: 'clipped' });
  #results = make('div', { class: 'stack', hidden: true });
  #values;
  #ranking = make('select', { 'aria-label': 'Ranking', hidden: true });
  /** @type {string | undefined} That of a clicked title, in place of the ranking. */
  #order;
  #first = 0;
  #comparison = -1;
  #listed = '';
  /** @type {number | undefined} The one that this page started, until it ends. */
  #task;

  /** @param {HTMLElement} panel */
  constructor(panel) {
    const picture = make('div', { class: 'stack' });
    this.#values = new ValuesView(picture, 'diff-');
    this.#results.append(
      make('div', { id: 'differences', class: 'framed' }, make('table', {}, make('thead', {}, this.#head), this.#body)),
      this.#pager, this.#caption, picture);
    this.#head.append(...titles.map(([title, order]) => this.#titleCell(title, order)));
    panel.append(this.#form(), make('div', { class: 'line-up' }, this.#verdict, this.#ranking), this.#results);
    this.#ranking.onchange = () => {
      [...this.#head.children].forEach((each) => each.removeAttribute('aria-sort'));
      this.#order = undefined;
      this.#turnTo(0);
    };
    this.#start.disabled = this.#other.disabled = this.#other.length === 0;
    this.#verdict.textContent = this.#other.length === 0
      ? 'Nothing else is served. To compare, name another checkpoint, or a whole run, after \'shardscope serve\'.'
      : 'Choose another checkpoint, of any format and sharding, to see what was added, removed or changed.';
    subscribe('tasks', () => this.#followTask());
  }

  #form() {
    const tolerance = 'Elements are the same if |this − other| ≤ atol + rtol × |other|';
    const [atol, rtol] = [0, 1].map(() => make('input', { placeholder: 0, size: 6, title: tolerance }));
    const [structure, planned, stored] = [0, 1, 2].map(() => make('input', { type: 'checkbox' }));
    const form = make('form', { id: 'diff-form' },
      make('div', { class: 'line-up' }, make('label', { class: 'grows' }, 'With', this.#other), this.#start),
      make('div', { class: 'line-up wraps' }, make('label', {}, 'atol', atol), make('label', {}, 'rtol', rtol),
        make('label', { title: 'Compare names, dtypes and shapes, and read no tensor' }, structure, 'Structure only'),
        make('label', { title: 'Compare what the Plan tab would write' }, planned, 'Apply the plan first'),
        make('label', { title: 'Compare quantised weights as the files hold them' }, stored, 'As stored')));
    form.onsubmit = async (event) => {
      event.preventDefault();
      this.#results.hidden = true;
      try {
        ({ task: this.#task } = await (planned.checked ? act : askOnce)('compare', {
          ...JSON.parse(this.#other.value), atol: atol.value, rtol: rtol.value, structure_only: structure.checked,
          planned: planned.checked, stored: stored.checked,
        }));
        this.#verdict.textContent = 'Comparing…';
        pulse();
      } catch (error) {
        showFault('diff-verdict', sentenceOf(error));
      }
    };
    return form;
  }

  /**
   * @param {string} title
   * @param {string} [order]
   */
  #titleCell(title, order) {
    const cell = make('th', { scope: 'col' }, order ? make('button', {}, title) : title);
    cell.onclick = () => {
      if (order) {
        [...this.#head.children].forEach((each) => each.removeAttribute('aria-sort'));
        cell.setAttribute('aria-sort', order === 'path' ? 'ascending' : 'descending');
        this.#order = order;
        this.#ranking.value = '';
        this.#turnTo(0);
      }
    };
    return cell;
  }

  #followTask() {
    const task = store.tasks.find((each) => each.task === this.#task);
    if (task?.state === 'done') {
      this.#task = undefined;
      // This tab says the same.
      ask('dismiss', { task: task.task }).then(pulse);
      this.#turnTo(0);
    } else if (task && task.state !== 'running') {
      showFault('diff-verdict', task.text);
    }
  }

  /** @param {number} first */
  #turnTo(first) {
    this.#first = first;
    this.#refresh();
  }

  show() {
    this.#refresh();
  }

  hide() {
    this.#values.stop();
    this.#listed = '';
  }

  #refresh = coalesced(async () => {
    const [first, order] = [this.#first, this.#order];
    const ranking = order ? undefined : Number(this.#ranking.value);
    const answer = await ask('comparison', { first, count: pageRows, order, ranking });
    if (answer.comparison === undefined || this.#task !== undefined) {
      return;
    }
    if (first > 0 && answer.comparison !== this.#comparison) {
      this.#turnTo(0);
      return;
    }
    this.#comparison = answer.comparison;
    this.#verdict.replaceChildren(
      make('p', {}, make('b', { class: answer.is_same ? 'good' : '' }, `With ${answer.other}: `), answer.summary),
      make('p', { class: 'alert' }, answer.is_stale ? 'The plan has changed since; compare again.' : ''));
    this.#results.hidden = answer.total === 0;
    this.#ranking.hidden = answer.is_same;
    if (this.#ranking.length === 0) {
      /** @type {string[]} */
      const rankings = answer.rankings;
      this.#ranking.append(...rankings.map((title, position) => new Option(title, String(position))),
        make('option', { value: '', hidden: true }, 'By a column'));
    }
    if (this.#listed !== `${answer.comparison} ${first} ${order ?? ranking}`) {
      this.#listed = `${answer.comparison} ${first} ${order ?? ranking}`;
      this.#list(answer.rows, answer.total);
    }
  });

  /**
   * @param {Difference[]} rows
   * @param {number} total
   */
  #list(rows, total) {
    const elements = rows.map(({ difference, cells, caption }, position) => {
      const row = make('tr', { tabindex: -1 }, ...cells.map((cell) => make('td', { title: cell }, cell)));
      row.onclick = () => {
        for (const each of elements) {
          each.setAttribute('aria-current', String(each === row));
          each.tabIndex = each === row ? 0 : -1;
        }
        this.#caption.textContent = this.#caption.title = caption;
        this.#values.show({ comparison: this.#comparison, difference });
      };
      row.onkeydown = (event) => {
        const next = elements[position + ({ ArrowDown: 1, ArrowUp: -1 }[event.key] ?? NaN)];
        if (next) {
          event.preventDefault();
          next.focus();
          next.click();
        }
      };
      return row;
    });
    this.#body.replaceChildren(...elements);
    elements[0]?.click();
    const turn = (/** @type {string} */ title, /** @type {number} */ first) => Object.assign(make('button', {}, title),
      { disabled: first < 0 || first >= total, onclick: () => this.#turnTo(first) });
    this.#pager.hidden = total <= pageRows;
    this.#pager.replaceChildren(turn('Previous', this.#first - pageRows), turn('Next', this.#first + pageRows),
      `${this.#first + 1} to ${this.#first + rows.length} of ${total}`);
  }
}

/** @type {import('./tabs.js').Tab} */
export const tab = {
  id: 'compare',
  title: 'Compare',
  mount: (panel) => new Compare(panel),
};

await addStyle('compare.css');
