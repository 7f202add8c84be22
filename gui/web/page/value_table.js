// The table of exact values. Only the cells in view are read.
import { make } from './dom.js';
import { arrows, clamp } from './picture_controls.js';

/** @typedef {import('./api.js').Table} Table */

const rowHeight = 20;

export class ValueTable {
  #figure;
  #redraw;
  #at = { top: 0, left: 0, row: 0, column: 0 };
  #columnWidth = 100;
  /** @type {Table | null} */
  #shown = null;

  /**
   * @param {HTMLElement} figure
   * @param {() => void} redraw
   */
  constructor(figure, redraw) {
    this.#figure = figure;
    this.#redraw = redraw;
    figure.addEventListener('keydown', (event) => this.#key(event));
    figure.addEventListener('wheel', (event) => this.#wheel(event), { passive: false });
    // With nothing selected, Ctrl+C copies the current value.
    document.addEventListener('copy', (event) => {
      const current = figure.querySelector('[aria-selected="true"]');
      if (current && document.activeElement === figure && getSelection()?.isCollapsed) {
        event.preventDefault();
        event.clipboardData?.setData('text/plain', current.textContent ?? '');
      }
    });
  }

  reset() {
    this.#at = { top: 0, left: 0, row: 0, column: 0 };
  }

  /** What to ask the `table` route for. */
  wanted() {
    const height = clamp(Math.floor(this.#figure.clientHeight / rowHeight) - 2, 1, 100);
    const width = clamp(Math.floor((this.#figure.clientWidth - 70) / this.#columnWidth), 1, 100);
    return { ...this.#at, height, width };
  }

  /** @param {Table | null} table Null if the figure holds something else. */
  show(table) {
    this.#shown = table;
    if (!table) {
      return;
    }
    const [top, left] = [table.view.rows?.first ?? 0, table.view.columns?.first ?? 0];
    this.#at = { top, left, row: table.row, column: table.column };
    const head = make('tr', {}, make('td', {}),
      ...table.rows[0].map((_, j) => make('th', { scope: 'col' }, String(left + j))));
    const rows = table.rows.map((cells, i) => make('tr', {}, make('th', { scope: 'row' }, String(top + i)),
      ...cells.map(({ text, is_finite: isFinite }, j) => {
        const isCurrent = top + i === table.row && left + j === table.column;
        const cell = make('td', { class: isFinite ? '' : 'alert', 'aria-selected': isCurrent }, text);
        cell.onclick = () => this.#moveTo({ row: top + i, column: left + j });
        return cell;
      })));
    const grid = make('table', { class: 'elements', role: 'grid', 'aria-label': table.title }, head, ...rows);
    this.#figure.replaceChildren(make('b', { class: 'table-title clipped' }, table.title), grid);
    if (grid.offsetWidth > this.#figure.clientWidth && table.rows[0].length > 1) {
      this.#columnWidth = Math.max(this.#columnWidth + 8, grid.offsetWidth / table.rows[0].length);
      this.#redraw();
    }
  }

  /** @param {{top?: number, left?: number, row?: number, column?: number}} change The server keeps it in the slice. */
  #moveTo(change) {
    Object.assign(this.#at, Object.fromEntries(Object.entries(change).map(([key, at]) => [key, Math.max(0, at)])));
    this.#redraw();
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const { row, column } = this.#at;
    const { height } = this.wanted();
    const last = Number.MAX_SAFE_INTEGER;
    const arrow = arrows[event.key];
    const change = arrow ? { row: row + arrow[1], column: column + arrow[0] } : {
      PageUp: { row: row - height }, PageDown: { row: row + height },
      Home: { row: event.ctrlKey ? 0 : row, column: 0 }, End: { row: event.ctrlKey ? last : row, column: last },
    }[event.key];
    if (this.#shown && change && !event.altKey) {
      event.preventDefault();
      this.#moveTo(change);
    }
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    if (!this.#shown || event.ctrlKey) {
      return;
    }
    event.preventDefault();
    const { top, left, row, column } = this.#at;
    const isAcross = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    const pixels = isAcross ? event.deltaX || event.deltaY : event.deltaY;
    const by = Math.sign(pixels) * Math.ceil(Math.abs(pixels) / (isAcross ? 120 : 40));
    this.#moveTo(isAcross ? { left: left + by, column: column + by } : { top: top + by, row: row + by });
  }
}
