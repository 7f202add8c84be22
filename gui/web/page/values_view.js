// A tensor or a difference as a picture, a table or a histogram. A sampled figure comes first, and then the exact one.
import { ask, sentenceOf } from './api.js';
import { download, make, show, showFault } from './dom.js';
import { pngOf } from './figure_png.js';
import { menuButton } from './menu.js';
import { notice } from './messages.js';
import { clamp, PictureControls } from './picture_controls.js';
import { sliceControls } from './slice_chooser.js';
import { ValueTable } from './value_table.js';

/** @typedef {import('./api.js').View} View */
/** @typedef {import('./picture_controls.js').Move & {place?: string}} Move */
/** @typedef {{node: number} | {comparison: number, difference: number}} Subject */

const hints = {
  Picture: 'The wheel or + and − zoom, dragging or the arrows pan, and Shift with an arrow reads a value.',
  Table: 'The arrows and the wheel move, and Ctrl+C copies the current value.',
  Histogram: '',
};

export class ValuesView {
  /** @type {Subject | null} */
  #subject = null;
  /** @type {View} */
  #view = {};
  /** Aborting makes the server stop reading. */
  #reading = new AbortController();
  /** @type {keyof typeof hints} */
  #mode = 'Picture';
  #statistics = '';
  /** The name for an exported picture; empty while there is none. */
  #stem = '';
  #logarithmic = make('input', { type: 'checkbox' });
  #stored = make('input', { type: 'checkbox' });
  #shading = make('select', { 'aria-label': 'What a cell of several values shows' },
    ...['Extremes', 'Magnitudes', 'Means'].map((name) => new Option(name)));
  #caption = make('span', { class: 'grows' });
  #storedChoice = make('label', {}, this.#stored, 'Stored codes');
  #parts;
  #controls;
  #table;

  /**
   * @param {HTMLElement} panel
   * @param {string} prefix Of the ids of its elements.
   */
  constructor(panel, prefix) {
    const parts = this.#parts = {
      quantised: make('div', { id: `${prefix}quantised`, class: 'line-up', hidden: true },
        this.#caption, this.#storedChoice),
      slice: make('div', { class: 'slice line-up wraps' }),
      figure: make('div', { id: `${prefix}figure`, class: 'figure framed', tabindex: 0, role: 'group' }),
      readOut: make('p', { id: `${prefix}read-out`, class: 'read-out clipped', 'aria-live': 'polite' }),
      statistics: make('p', { id: `${prefix}statistics`, class: 'statistics', role: 'status' }),
    };
    this.#controls = new PictureControls(parts.figure, parts.readOut, (move) => this.#draw(move));
    this.#table = new ValueTable(parts.figure, () => this.#draw());
    this.#logarithmic.onchange = this.#shading.onchange = () => this.#draw();
    this.#stored.onchange = () => {
      this.#forget();
      this.#draw();
    };
    panel.append(this.#toolbar(), ...Object.values(parts));
  }

  #toolbar() {
    const tool = (/** @type {string} */ text, /** @type {() => void} */ onclick, label = text) =>
      Object.assign(make('button', { 'aria-label': label }, text), { onclick });
    const place = make('input', { placeholder: 'Go to row, column', 'aria-label': 'Go to row, column', size: 16 });
    place.onkeydown = ({ key }) => key !== 'Enter' || this.#draw({ place: place.value });
    const logarithmic = make('label', {}, this.#logarithmic, 'Log');
    const pictureTools = make('span', { class: 'line-up' }, this.#shading,
      tool('−', () => this.#draw({ zoom: 2 }), 'Zoom out'), tool('+', () => this.#draw({ zoom: 0.5 }), 'Zoom in'),
      tool('All', () => this.#slice({})));
    const showMode = () => {
      modes.forEach((each) => each.setAttribute('aria-pressed', String(each.textContent === this.#mode)));
      pictureTools.hidden = this.#mode !== 'Picture';
      place.hidden = this.#mode !== 'Table';
      logarithmic.hidden = this.#mode === 'Table';
      this.#parts.slice.hidden = this.#mode === 'Histogram';
      this.#parts.figure.setAttribute('aria-label', `${this.#mode}. ${hints[this.#mode]}`);
      this.#parts.readOut.textContent = '';
      this.#parts.readOut.dataset.hint = hints[this.#mode];
    };
    const modes = /** @type {const} */ (['Picture', 'Table', 'Histogram']).map((mode) => tool(mode, () => {
      this.#mode = mode;
      showMode();
      this.#draw();
    }));
    showMode();
    return make('div', { class: 'line-up wraps' }, ...modes, make('span', { class: 'grows' }), logarithmic,
      pictureTools, place, menuButton(make('button', {}, 'Export'), () => this.#exports()));
  }

  #exports() {
    const slice = (/** @type {string} */ title, /** @type {string} */ format) => ({
      title,
      isDisabled: !this.#view.shape && !this.#stem,
      run: async () => {
        const { address, note } = await ask('export', { ...this.#given(), view: this.#view, format });
        download(address);
        notice(note);
      },
    });
    return [slice('Slice as NumPy (.npy)', 'npy'), slice('Slice as CSV', 'csv'), {
      title: 'Picture as PNG',
      isDisabled: !this.#stem,
      run: async () => download(await pngOf(this.#parts.figure), `${this.#stem}.png`),
    }];
  }

  /** @param {Subject} subject */
  show(subject) {
    if (JSON.stringify(subject) !== JSON.stringify(this.#subject)) {
      this.#subject = subject;
      this.#forget();
    }
    this.#draw();
  }

  stop() {
    this.#reading.abort();
  }

  #given() {
    return { ...this.#subject, logarithmic: this.#logarithmic.checked, stored: this.#stored.checked };
  }

  #forget() {
    this.#view = {};
    this.#statistics = this.#parts.readOut.textContent = '';
    this.#table.reset();
    this.#present({ panel: ['p', { class: 'empty' }, 'Reading…'] });
    this.#parts.slice.replaceChildren();
  }

  /** @param {import('./api.js').Figure} answer */
  #present({ panel, caption, has_codes: hasCodes, stem, view }) {
    this.#controls.show(null);
    this.#table.show(null);
    if (panel) {
      show(this.#parts.figure.id, panel);
    }
    this.#stem = stem ?? '';
    if (caption || !this.#stored.matches(':focus')) {
      this.#parts.quantised.hidden = !caption;
      this.#caption.textContent = caption ?? '';
      this.#storedChoice.hidden = !hasCodes;
    }
    if (view && !this.#view.shape) {
      this.#parts.slice.replaceChildren(...sliceControls(view, (change) => this.#slice(change)));
      this.#view = { ...view, rows: undefined, columns: undefined };
    }
  }

  /** @param {Move} [move] */
  async #draw(move = {}) {
    this.stop();
    const { signal } = this.#reading = new AbortController();
    const { figure, statistics, readOut } = this.#parts;
    statistics.textContent = this.#statistics;
    figure.setAttribute('aria-busy', 'true');
    try {
      if (this.#mode === 'Histogram') {
        await this.#drawHistogram(signal);
      } else if (await (this.#mode === 'Table' ? this.#drawTable(move, signal) : this.#drawPicture(move, signal))) {
        this.#statistics ||= (await ask('statistics', this.#given(), signal)).sentence;
      }
    } catch (error) {
      if (signal.aborted) {
        return;
      }
      if (move.place === undefined) {
        this.#controls.show(null);
        this.#table.show(null);
        this.#stem = this.#caption.textContent = readOut.textContent = '';
        showFault(figure.id, sentenceOf(error));
      } else {
        readOut.textContent = sentenceOf(error);
      }
    }
    statistics.textContent = this.#statistics;
    figure.setAttribute('aria-busy', 'false');
  }

  /** @param {AbortSignal} signal */
  async #drawHistogram(signal) {
    let answer = await ask('histogram', this.#given(), signal);
    if (answer.sampled) {
      this.#present(answer);
      answer = await ask('histogram', { ...this.#given(), exact: true }, signal);
    }
    this.#present(answer);
    this.#statistics = answer.statistics ?? '';
  }

  /**
   * Resolves to whether there are elements.
   * @param {Move} move
   * @param {AbortSignal} signal
   */
  async #drawPicture(move, signal) {
    const cells = (/** @type {number} */ pixels) => clamp(Math.round(pixels / 2), 16, 1024);
    const width = cells(this.#parts.figure.clientWidth - 150);
    const height = cells(this.#parts.figure.clientHeight - 50);
    const style = { ...this.#given(), width, height, shading: this.#shading.selectedIndex };
    for (const step of [move, { exact: true }]) {
      const answer = await ask('picture', { ...style, view: this.#view, ...step }, signal);
      this.#present(answer);
      if (!answer.view) {
        return false;
      }
      this.#view = answer.view;
      this.#controls.show({ ...answer, view: answer.view });
      if (!answer.sampled) {
        break;
      }
    }
    return true;
  }

  /**
   * Resolves to whether there are elements.
   * @param {Move} move
   * @param {AbortSignal} signal
   */
  async #drawTable({ place }, signal) {
    const answer = await ask('table', { ...this.#given(), view: this.#view, ...this.#table.wanted(), place }, signal);
    this.#present(answer);
    if (!answer.rows) {
      return false;
    }
    this.#parts.readOut.textContent = answer.sentence;
    this.#table.show(answer);
    if (place !== undefined) {
      this.#parts.figure.focus();
    }
    return true;
  }

  /** @param {View} change */
  #slice(change) {
    const { shape, down, across, index } = this.#view;
    const isTurned = 'down' in change || 'across' in change;
    this.#view = { shape: isTurned ? undefined : shape, down, across, index, ...change };
    this.#draw();
  }
}
