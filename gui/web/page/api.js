// The JSON routes, which docs/browser.md describes.

/** @typedef {{caption?: string, has_codes?: boolean}} Captioned Of a quantised weight. */

/**
 * @typedef {[string, Record<string, string>, string, ...unknown[]]} Tree A tag, attributes, text and child trees.
 * @typedef {{mesh: string, preset: string, cut: string, rules: string, like: string, strict: boolean}} Fields
 * @typedef {{revision: number, can_undo: boolean, can_redo: boolean, damaged: number, fields: Fields,
 *   alarms: {node: number, sentence: string}[]}} State
 * @typedef {{title: string, location: string, headline: string, mesh: string, restore_name: string,
 *   reshard_name: string, convert_name: string}} Served
 * @typedef {{checkpoints: Served[], output_dir: string | null, presets: string[], layout_presets: string[],
 *   formats: string[], layouts: string[], dtypes: string[], rules_help: string}} About
 * @typedef {{node: number, depth: number, parent_row: number, name: string, path: string, tick: string,
 *   status: string, alarming: boolean, share: number, cells: string[], open: boolean | null}} Row
 * @typedef {{column: number, descending: boolean}} Order
 * @typedef {{total: number, first: number, shown_leaves: string, order: Order, rows: Row[],
 *   columns: {column: number, title: string, statistic: boolean}[],
 *   revealed?: {row: number, flipped: number[]}}} Rows
 * @typedef {{first: number, count: number}} Range
 * @typedef {{shape?: number[], down?: number | null, across?: number | null, index?: number[], rows?: Range,
 *   columns?: Range}} View
 * @typedef {{task: number, title: string, state: string, done_bytes: number, total_bytes: number, text: string}} Task
 */

/**
 * @typedef {{
 *   about: About, state: State, toggle: State, preset: State, 'skip-damaged': State, undo: State, redo: State,
 *   fields: State, 'load-recipe': State, recipe: {recipe: string, command: string, python: string},
 *   rows: Rows, node: {panel: Tree},
 *   picture: {panel: Tree, sampled?: boolean, grid?: number, view?: View} & Captioned,
 *   'read-out': {sentence: string},
 *   statistics: {sentence: string}, histogram: {panel: Tree, sampled?: boolean, statistics?: string} & Captioned,
 *   plan: {passed: boolean, summary: string, verdict: Tree, ranks: Tree, totals: Tree, leaves: Tree},
 *   shards: {panel: Tree, cell?: number, cells?: number},
 *   scan: {task: number}, verify: {task: number}, job: {task?: number, passed?: boolean, verdict?: Tree},
 *   tasks: {tasks: Task[]}, cancel: {tasks: Task[]}
 * }} Answers
 */

/** The position of this page's checkpoint among those that are served. */
export const checkpoint = Number(new URLSearchParams(location.search).get('checkpoint') ?? 0);

/**
 * Throws the server's sentence if it refuses.
 * @template {keyof Answers} Route
 * @param {Route} route
 * @param {object} [given]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answers[Route]>}
 */
export async function ask(route, given = {}, signal) {
  const body = JSON.stringify({ checkpoint, ...given });
  const response = await fetch(`api/${route}`, { method: 'POST', body, signal }).catch((error) => {
    throw signal?.aborted ? error : new Error('The server does not answer; check that it and the SSH tunnel still run');
  });
  const answer = await response.json();
  if (!response.ok) {
    throw new Error(answer.error);
  }
  return answer;
}

/**
 * For work that cannot be stopped: runs `work` now or, if it is running, once more afterwards.
 * @param {() => Promise<void>} work
 * @returns {() => Promise<void>}
 */
export function coalesced(work) {
  let isRunning = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) {
      return;
    }
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await work();
      }
    } finally {
      isRunning = false;
    }
  };
}

/** @param {unknown} error */
export function sentenceOf(error) {
  return error instanceof Error ? error.message : String(error);
}
