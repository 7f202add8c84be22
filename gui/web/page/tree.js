// The tree. Only the rows in view, and a few around them, are ever fetched.
import { ask, coalesced } from './api.js';
import { change } from './choices.js';
import { input, part } from './dom.js';
import { openMenu } from './menu.js';
import { go } from './place.js';
import { store, subscribe } from './store.js';
import { openRowMenu } from './tree_menu.js';
import { rowElement, titleCells } from './tree_rows.js';

const rowHeight = 22;
const spareRows = 20;
/** Browsers cut taller elements short, so past this a pixel of scrolling stands for more. */
const tallest = 8e6;
const usualHint = 'Ticked rows are restored. Untick one, by click or Space, to leave a Placeholder.';

/** The part of the place that decides which rows there are, as the server takes it. */
function listing() {
  const { filter, rank, sort, descending } = store.place;
  return { filter, rank: rank < 0 ? undefined : rank, order: { column: sort, descending } };
}

class Tree {
  /** The node and the listing that the tree has last followed the place to. */
  #node = 0;
  #listing = listing();
  #cursor = -1;
  /** @type {Set<number>} Folders that are not as the server opens them at first. */
  #flipped = new Set();
  /** @type {import('./api.js').Fold} Where repeats are shown one by one. */
  #fold = { unfolded: [], apart: 0 };
  /** @type {number[] | undefined} Unless they are chosen, those that fit. */
  #columns;
  /** @type {import('./api.js').Rows} */
  #page = {
    total: 0, first: 0, shown_leaves: '', rank_summary: '', order: listing().order, rows: [], columns: [],
    fold: this.#fold, current: 0, all_columns: [],
  };
  /** The row that stands for #node. */
  #current = 0;
  /** What the rows of #page were chosen by. */
  #shown = listing();
  #titles = '';
  #scroll = part('tree-scroll');
  /** @type {Promise<unknown>} Keys and fetches take turns, so that a key acts on the rows that the last one left. */
  #turn = Promise.resolve();
  #refresh = coalesced(() => this.#inTurn(() => this.#fetch()));

  constructor() {
    this.#scroll.onscroll = () => (this.#hasView() ? this.#draw() : this.#refresh());
    new ResizeObserver(this.#refresh).observe(this.#scroll);
    subscribe('state', this.#refresh);
    subscribe('place', () => this.#followPlace());
    input('filter').oninput = () => go({ filter: input('filter').value }, 'filter');
    input('rank').oninput = () => {
      const rank = input('rank').valueAsNumber;
      go({ rank: Number.isInteger(rank) && rank >= 0 && rank < 1e9 ? rank : -1 }, 'rank');
    };
    input('filter').onkeydown = ({ key }) => key !== 'ArrowDown' || part('tree').focus();
    // On the press, since a row may be drawn anew before the release.
    part('tree-rows').onmousedown = (event) => this.#press(event);
    part('tree-rows').onclick = (event) => event.preventDefault();
    part('tree').oncontextmenu = (event) => event.preventDefault();
    // On the release, which would close a menu that was open by then.
    part('tree-rows').onmouseup = (event) => this.#release(event);
    part('tree').onkeydown = (event) => this.#key(event);
    this.#followPlace();
  }

  #followPlace() {
    const [before, now] = [this.#listing, this.#listing = listing()];
    if (input('filter').value !== now.filter) {
      input('filter').value = now.filter;
    }
    if (document.activeElement !== input('rank') || now.rank !== undefined) {
      input('rank').value = String(now.rank ?? '');
    }
    if (before.filter !== now.filter) {
      this.#flipped.clear();
    }
    if (JSON.stringify(before) !== JSON.stringify(now)) {
      this.#cursor = -1;
      this.#scroll.scrollTop = 0;
      this.#refresh();
    }
    if (this.#node !== store.place.node) {
      this.#node = store.place.node;
      this.#reveal(this.#node);
    }
  }

  /** @param {number} node */
  #reveal(node) {
    return this.#inTurn(async () => {
      const { revealed, fold } = await this.#ask({ reveal: node, count: 0 });
      this.#fold = fold;
      this.#cursor = revealed?.row ?? -1;
      this.#flipped = new Set(revealed?.flipped ?? this.#flipped);
      await this.#fetch();
      await this.#scrollToCursor();
    });
  }

  /** @param {() => Promise<void>} work */
  #inTurn(work) {
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => {});
    return done;
  }

  #room() {
    return Math.min(400, Math.max(1, Math.floor(this.#scroll.clientHeight / rowHeight)));
  }

  #pixelsPerRow() {
    return Math.min(rowHeight, tallest / Math.max(1, this.#page.total));
  }

  #top() {
    const scrolled = Math.round(this.#scroll.scrollTop / this.#pixelsPerRow());
    return Math.max(0, Math.min(this.#page.total - this.#room(), scrolled));
  }

  #hasView() {
    const { first, rows, total } = this.#page;
    return this.#top() >= first && Math.min(total, this.#top() + this.#room()) <= first + rows.length;
  }

  /** @param {object} given */
  #ask(given) {
    const width = this.#scroll.clientWidth - 260;
    const columns = Math.max(1, Math.floor(width / (this.#page.columns.some((each) => each.statistic) ? 80 : 93)));
    return ask('rows', {
      ...listing(), flipped: [...this.#flipped], fold: this.#fold, node: this.#node, columns,
      chosen_columns: this.#columns, ...given,
    });
  }

  async #fetch() {
    const [shown, node] = [listing(), this.#node];
    this.#page = await this.#ask({ first: Math.max(0, this.#top() - spareRows), count: this.#room() + 2 * spareRows });
    this.#shown = shown;
    this.#current = node === this.#node ? this.#page.current : this.#current;
    const { total, columns, order } = this.#page;
    const hidden = Math.max(0, total - this.#room());
    part('tree-space').style.height = `${this.#scroll.clientHeight + hidden * this.#pixelsPerRow()}px`;
    part('tree').style.setProperty('--columns', String(this.#columns?.length ?? 0));
    part('tree').setAttribute('aria-rowcount', String(total + 1));
    const filteredHint = `${this.#page.shown_leaves} shown. A tick acts only on those.`;
    part('hint').textContent = part('hint').title =
      this.#page.rank_summary || (shown.filter.trim() ? filteredHint : usualHint);
    if (this.#titles !== JSON.stringify([columns, order])) {
      this.#titles = JSON.stringify([columns, order]);
      const focused = part('tree-head').querySelector(':focus')?.id;
      part('tree-head').replaceChildren(
        ...titleCells(this.#page, (column) => this.#sort(column), () => this.#chooseColumns()));
      if (focused) {
        (document.getElementById(focused) ?? part('tree')).focus();
      }
    }
    this.#draw();
  }

  #draw() {
    const { first, rows } = this.#page;
    const top = Math.max(first, Math.min(this.#top(), first + rows.length - this.#room()));
    const elements = [];
    for (let position = top; position < Math.min(top + this.#room(), first + rows.length); ++position) {
      const isCurrent = rows[position - first].node === this.#current;
      this.#cursor = isCurrent ? position : this.#cursor;
      elements.push(rowElement(this.#page, position, isCurrent));
    }
    part('tree-rows').replaceChildren(...elements);
    part('tree').setAttribute('aria-activedescendant', document.getElementById(`row-${this.#cursor}`)?.id ?? '');
  }

  /** @param {number} clicked */
  #sort(clicked) {
    return this.#inTurn(async () => {
      const { order } = await this.#ask({ clicked, count: 0 });
      go({ sort: order.column, descending: order.descending });
    });
  }

  /**
   * @param {number} node
   * @param {string} [run]
   */
  #pick(node, run) {
    this.#node = this.#current = node;
    go({ node }, run);
  }

  /** Resolves to the node of its row. */
  async #scrollToCursor() {
    if (this.#cursor < 0) {
      return undefined;
    }
    const cursor = this.#cursor;
    const top = Math.min(cursor, Math.max(this.#top(), cursor - this.#room() + 1));
    this.#scroll.scrollTop = top * this.#pixelsPerRow();
    if (!this.#hasView()) {
      await this.#fetch();
    }
    this.#draw();
    return this.#page.rows[cursor - this.#page.first]?.node;
  }

  #chooseColumns() {
    const shown = this.#page.columns.map(({ column }) => column);
    const choose = (/** @type {number[] | undefined} */ columns) => () => {
      this.#columns = columns;
      return this.#refresh();
    };
    openMenu(part('choose-columns'), [
      ...this.#page.all_columns.map(({ column, title }) => (shown.includes(column)
        ? { title: `☑ ${title}`, run: choose(shown.filter((each) => each !== column)) }
        : { title: `☐ ${title}`, run: choose([...shown, column]) })),
      { title: 'Those that fit', run: choose(undefined), isDisabled: !this.#columns },
    ]);
  }

  /**
   * Names a row to the server, which knows from this what it stands for.
   * @param {number} node
   */
  #named(node) {
    return { ...this.#shown, fold: this.#page.fold, node };
  }

  /** @param {number} node */
  #toggle(node) {
    return change('toggle-row', this.#named(node));
  }

  /**
   * Folds or unfolds, in its turn.
   * @param {import('./api.js').Row} row
   */
  async #pressHandle({ node, handle }) {
    if (handle) {
      this.#fold = (await this.#ask({ handle: node, count: 0 })).fold;
      await this.#fetch();
    }
  }

  /** @param {MouseEvent} event */
  #rowAt(event) {
    const position = /** @type {Element} */ (event.target).closest('[data-row]')?.getAttribute('data-row');
    return this.#page.rows[Number(position) - this.#page.first];
  }

  /** @param {MouseEvent} event */
  #release(event) {
    const row = this.#rowAt(event);
    if (row && (event.button === 2 || /** @type {Element} */ (event.target).matches('.row-menu'))) {
      openRowMenu(this.#named(row.node), { left: event.clientX, bottom: event.clientY });
    }
  }

  /** @param {number} node */
  #flip(node) {
    if (!this.#flipped.delete(node)) {
      this.#flipped.add(node);
    }
  }

  /** @param {MouseEvent} event */
  #press(event) {
    const target = /** @type {Element} */ (event.target);
    const row = this.#rowAt(event);
    if (!row || event.button === 1) {
      return;
    }
    event.preventDefault();
    part('tree').focus();
    this.#pick(row.node);
    if (event.button !== 0 || target.matches('.row-menu')) {
      // The release opens the menu.
    } else if (target.matches('input')) {
      this.#toggle(row.node);
    } else if (target.matches('.handle')) {
      this.#inTurn(() => this.#pressHandle(row));
    } else if (row.open !== null && (target.matches('.twist') || event.detail === 2)) {
      this.#flip(row.node);
      this.#refresh();
    }
    this.#draw();
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const key = event.shiftKey && event.key === 'F10' ? 'ContextMenu' : event.key;
    /** @type {Record<string, number>} */
    const steps = {
      ArrowDown: 1, ArrowUp: -1, PageDown: this.#room(), PageUp: -this.#room(), End: Infinity, Home: -Infinity,
      ArrowLeft: 0, ArrowRight: 0, ' ': 0, Enter: 0, ContextMenu: 0,
    };
    if (!(key in steps) || event.target !== event.currentTarget || event.altKey) {
      return;
    }
    event.preventDefault();
    this.#inTurn(async () => {
      await this.#moveTo(this.#cursor + steps[key]);
      const row = this.#page.rows[this.#cursor - this.#page.first];
      if (!row || steps[key] !== 0) {
        return;
      }
      if (key === ' ') {
        this.#toggle(row.node);
      } else if (key === 'Enter') {
        await this.#pressHandle(row);
      } else if (key === 'ContextMenu') {
        const { left, bottom } = part(`row-${this.#cursor}`).getBoundingClientRect();
        await openRowMenu(this.#named(row.node), { left: left + 60, bottom });
      } else if (row.open === (key === 'ArrowLeft')) {
        this.#flip(row.node);
        await this.#fetch();
      } else if (key === 'ArrowLeft' ? row.parent_row >= 0 : row.open) {
        await this.#moveTo(key === 'ArrowLeft' ? row.parent_row : this.#cursor + 1);
      }
    });
  }

  /** @param {number} position */
  async #moveTo(position) {
    this.#cursor = Math.min(this.#page.total - 1, Math.max(0, position));
    this.#pick(await this.#scrollToCursor() ?? this.#node, 'keys');
    this.#draw();
  }
}

export function setUp() {
  new Tree();
}
