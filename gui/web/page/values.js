// The Values tab. A sampled figure comes first, and the exact one replaces it.
import { ask, coalesced, sentenceOf } from './api.js';
import { button, input, make, part, pointIn, select, show, showFault } from './dom.js';

/** @typedef {import('./api.js').View} View */
/** @typedef {{zoom?: number, x?: number, y?: number, move_down?: number, move_across?: number}} Move */

const clamp = (/** @type {number} */ number, /** @type {number} */ least, /** @type {number} */ most) =>
  Math.min(most, Math.max(least, number));

export class Values {
  #node = -1;
  /** @type {View} */
  #view = {};
  /** @type {number | undefined} The server's number for the picture on show. */
  #grid;
  /** Aborting makes the server stop reading. */
  #reading = new AbortController();
  #isHistogram = false;
  #statistics = '';
  /** @type {{x: number, y: number} | null} */
  #pointer = null;
  /** @type {{x: number, y: number} | null} */
  #dragStart = null;
  #wheelZoom = 1;

  constructor() {
    button('show-picture').onclick = () => this.#choose(false);
    button('show-histogram').onclick = () => this.#choose(true);
    input('logarithmic').onchange = select('shading').onchange = () => this.#draw();
    input('stored').onchange = () => {
      this.#forget();
      this.#draw();
    };
    button('zoom-in').onclick = () => this.#draw({ zoom: 0.5 });
    button('zoom-out').onclick = () => this.#draw({ zoom: 2 });
    button('zoom-all').onclick = () => this.#slice({});
    const figure = part('figure');
    figure.onpointerdown = (event) => { this.#dragStart = pointIn(event, '#figure'); };
    figure.onpointerup = (event) => this.#drop(pointIn(event, '#figure'));
    figure.onpointermove = (event) => {
      this.#pointer = pointIn(event, '#figure');
      this.#readOut();
    };
    figure.addEventListener('wheel', (event) => this.#wheel(event), { passive: false });
    figure.onkeydown = (event) => this.#key(event);
  }

  /** @param {number} node */
  show(node) {
    if (node !== this.#node) {
      this.#node = node;
      this.#forget();
    }
    this.#draw();
  }

  #forget() {
    this.#view = {};
    this.#statistics = '';
    part('figure').replaceChildren(make('p', { class: 'empty' }, 'Reading…'));
    this.#showChooser();
  }

  /** @param {import('./api.js').Captioned} answer */
  #showCaption({ caption, has_codes: hasCodes }) {
    part('quantised').hidden = !caption;
    part('quantised-caption').textContent = caption ?? '';
    part('stored-choice').hidden = !hasCodes;
  }

  stop() {
    this.#reading.abort();
  }

  /** @param {boolean} isHistogram */
  #choose(isHistogram) {
    this.#isHistogram = part('picture-tools').hidden = part('slice').hidden = isHistogram;
    button('show-picture').setAttribute('aria-pressed', String(!isHistogram));
    button('show-histogram').setAttribute('aria-pressed', String(isHistogram));
    this.#draw();
  }

  /** @param {Move} [move] */
  async #draw(move = {}) {
    this.stop();
    const { signal } = this.#reading = new AbortController();
    const given = { node: this.#node, logarithmic: input('logarithmic').checked, stored: input('stored').checked };
    this.#grid = undefined;
    part('read-out').textContent = '';
    part('statistics').textContent = this.#statistics;
    part('figure').setAttribute('aria-busy', 'true');
    try {
      await (this.#isHistogram ? this.#drawHistogram(given, signal) : this.#drawPicture(given, move, signal));
    } catch (error) {
      if (signal.aborted) {
        return;
      }
      part('quantised-caption').textContent = '';
      showFault('figure', sentenceOf(error));
    }
    part('statistics').textContent = this.#statistics;
    part('figure').setAttribute('aria-busy', 'false');
  }

  /**
   * @param {object} given
   * @param {AbortSignal} signal
   */
  async #drawHistogram(given, signal) {
    let answer = await ask('histogram', given, signal);
    this.#showCaption(answer);
    if (answer.sampled) {
      show('figure', answer.panel);
      answer = await ask('histogram', { ...given, exact: true }, signal);
    }
    show('figure', answer.panel);
    this.#statistics = answer.statistics ?? '';
  }

  /**
   * @param {object} given
   * @param {Move} move
   * @param {AbortSignal} signal
   */
  async #drawPicture(given, move, signal) {
    const cells = (/** @type {number} */ pixels) => clamp(Math.round(pixels / 2), 16, 1024);
    const width = cells(part('figure').clientWidth - 150);
    const height = cells(part('figure').clientHeight - 50);
    const style = { ...given, width, height, shading: select('shading').selectedIndex };
    for (const step of [move, { exact: true }]) {
      const answer = await ask('picture', { ...style, view: this.#view, ...step }, signal);
      show('figure', answer.panel);
      this.#showCaption(answer);
      const isNew = !this.#view.shape;
      this.#view = answer.view ?? {};
      this.#grid = answer.grid;
      if (isNew) {
        this.#showChooser();
      }
      if (!answer.sampled) {
        break;
      }
    }
    if (this.#grid !== undefined) {
      this.#statistics ||= (await ask('statistics', given, signal)).sentence;
    }
  }

  /** @param {View} change */
  #slice(change) {
    const { shape, down, across, index } = this.#view;
    const isTurned = 'down' in change || 'across' in change;
    this.#view = { shape: isTurned ? undefined : shape, down, across, index, ...change };
    this.#draw();
  }

  #showChooser() {
    const { shape = [], down, across, index = [] } = this.#view;
    const direction = (/** @type {string} */ name, /** @type {'down' | 'across'} */ key) => {
      const list = make('select', {}, ...shape.map((size, i) => new Option(`dim ${i} (${size})`)));
      list.selectedIndex = this.#view[key] ?? -1;
      // Taking the other direction's dimension swaps the two.
      const other = key === 'down' ? 'across' : 'down';
      list.onchange = () => this.#slice({
        [key]: list.selectedIndex,
        [other]: list.selectedIndex === this.#view[other] ? this.#view[key] : this.#view[other],
      });
      return make('label', {}, name, list);
    };
    const parts = shape.length > 1 ? [direction('Rows', 'down'), direction('Columns', 'across')] : [];
    shape.forEach((size, i) => {
      if (i !== down && i !== across) {
        const field = make('input', { type: 'number', min: 0, max: size - 1, value: index[i], required: true });
        field.oninput = () => field.validity.valid &&
          this.#slice({ index: this.#view.index?.map((at, j) => (j === i ? field.valueAsNumber : at)) });
        parts.push(make('label', {}, `dim ${i} (${size})`, field));
      }
    });
    part('slice').replaceChildren(...parts);
  }

  #readOut = coalesced(async () => {
    const given = this.#pointer && this.#grid !== undefined && { grid: this.#grid, ...this.#pointer };
    const answer = given ? await ask('read-out', given).catch(() => null) : null;
    part('read-out').textContent = answer?.sentence ?? '';
  });

  /**
   * A vector runs from left to right, whichever way it lies.
   * @param {number} x
   * @param {number} y
   */
  #along(x, y) {
    const { shape = [], across } = this.#view;
    return across === null || across === undefined || shape[across] === 1 ? { x, y: x } : { x, y };
  }

  /**
   * @param {number} right
   * @param {number} down
   */
  #pan(right, down) {
    const { x, y } = this.#along(right, down);
    this.#draw({ move_across: x, move_down: y });
  }

  /** @param {{x: number, y: number} | null} end */
  #drop(end) {
    const start = this.#dragStart;
    this.#dragStart = null;
    if (start && end && Math.hypot(start.x - end.x, start.y - end.y) > 0.01) {
      this.#pan(start.x - end.x, start.y - end.y);
    }
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    const point = pointIn(event, '#figure');
    if (!point) {
      return;
    }
    event.preventDefault();
    if (this.#wheelZoom === 1) {
      setTimeout(() => {
        this.#draw({ zoom: clamp(this.#wheelZoom, 0.01, 100), ...this.#along(point.x, point.y) });
        this.#wheelZoom = 1;
      }, 80);
    }
    this.#wheelZoom *= 2 ** clamp(event.deltaY / 150, -1, 1);
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    /** @type {Record<string, () => void>} */
    const actions = {
      '+': () => this.#draw({ zoom: 0.5 }), '-': () => this.#draw({ zoom: 2 }),
      ArrowLeft: () => this.#pan(-0.25, 0), ArrowRight: () => this.#pan(0.25, 0),
      ArrowUp: () => this.#pan(0, -0.25), ArrowDown: () => this.#pan(0, 0.25),
    };
    if (event.key in actions && !event.ctrlKey && !event.metaKey && !this.#isHistogram) {
      event.preventDefault();
      actions[event.key]();
    }
  }
}
