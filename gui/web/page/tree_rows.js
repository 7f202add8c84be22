// How the tree's titles and rows look.
import { make } from './dom.js';

/** @typedef {import('./api.js').Rows} Rows */

/** @param {Rows['columns'][number]} column */
function classOf(column) {
  return column.statistic ? 'statistic' : column.title.toLowerCase();
}

/**
 * @param {Rows} page
 * @param {(column: number) => void} onClick
 * @param {() => void} onColumns
 */
export function titleCells({ columns, order }, onClick, onColumns) {
  const chooser = make('button', { id: 'choose-columns', 'aria-haspopup': 'menu' }, 'Columns');
  chooser.onclick = onColumns;
  return [{ column: 0, title: 'Name', statistic: false }, ...columns].map((column) => {
    const title = make('button', { id: `column-${column.column}` }, column.title);
    title.onclick = () => onClick(column.column);
    const direction = order.descending ? 'descending' : 'ascending';
    const sort = column.column === order.column ? direction : 'none';
    return make('div', { role: 'columnheader', class: classOf(column), 'aria-sort': sort },
      title, column.column === 0 ? chooser : '');
  });
}

/**
 * @param {Rows} page
 * @param {number} position Among all the rows.
 * @param {boolean} isCurrent
 */
export function rowElement({ rows, first, columns }, position, isCurrent) {
  const row = rows[position - first];
  const box = make('input', { type: 'checkbox', tabindex: -1, 'aria-label': `Restore ${row.name}` });
  box.checked = row.tick === 'restored';
  box.indeterminate = row.tick === 'mixed';
  const twist = make('span', { class: 'twist', 'aria-hidden': true }, row.open === null ? '' : row.open ? '▾' : '▸');
  twist.style.marginLeft = `${row.depth * 12}px`;
  const lines = [row.path, row.count > 1 && `and ${row.count - 1} more like it`, row.status];
  // The name is red too, since it may leave the status no room.
  const style = row.alarming ? 'clipped alert' : 'clipped';
  const name = make('div', { role: 'gridcell', title: lines.filter(Boolean).join('\n') }, twist, box,
    make('span', { class: `name ${style}` }, row.name),
    row.handle && make('button', { class: 'handle', tabindex: -1, title: 'Enter' }, row.handle),
    make('span', { class: `status ${style}` }, row.status),
    make('button', { class: 'row-menu', tabindex: -1, 'aria-label': 'Menu', title: 'Change this (Menu key)' }, '⋯'));

  const element = make('div', {
    role: 'row', id: `row-${position}`, class: row.skipped ? `${row.tick} skipped` : row.tick, 'data-row': position,
    'aria-rowindex': position + 2, 'aria-level': row.depth + 1, 'aria-selected': isCurrent,
    ...(row.open === null ? {} : { 'aria-expanded': row.open }),
  }, name);
  columns.forEach((column, i) => {
    const cell = make('div', { role: 'gridcell', class: classOf(column), title: row.cells[i] }, row.cells[i]);
    if (classOf(column) === 'size' && row.cells[i]) {
      cell.appendChild(make('span', { class: 'share' })).style.setProperty('--share', `${row.share * 100}%`);
    }
    element.append(cell);
  });
  return element;
}
