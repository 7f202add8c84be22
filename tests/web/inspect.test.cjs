// Comparing, exact values, exports, id tables, one rank's view, joining ranks and other steps.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { test } = require('node:test');
const { open, output, scratch, serve, writeSafetensors } = require('./harness.cjs');

/** A run of `count` steps, in each of which `w` starts with the step's number. */
function writeRun(at, count) {
  for (let step = 1; step <= count; ++step) {
    fs.mkdirSync(at('run', `step-${step}`), { recursive: true });
    writeSafetensors(at('run', `step-${step}`, 'model.safetensors'),
      { same: [[1], [7]], w: [[2, 2], [step, 0, 0, 0]] });
  }
  return at('run');
}

test('the steps of a named run are opened and compared', async (t) => {
  const user = await open(t, (await serve(t, writeRun(scratch(t), 3))).url);
  await user.row('w').click();
  await user.tab('Values');
  await user.sees('#statistics', 'max 3');
  await user.page.getByLabel('Step').selectOption('step-1');
  await user.sees('#statistics', 'max 1');
  await user.tab('Compare');
  await user.page.getByRole('combobox', { name: 'With' }).selectOption('step-3');
  await user.press('Compare');
  await user.sees('#diff-verdict', 'With run/step-3: Different: 1 changed, 1 same');
  await user.sees('#differences', /1 of 4.*2 at \[0, 0\]/);
  await user.sees('#diff-statistics', 'min 0 · max 2');
  await user.page.getByLabel('atol').fill('2');
  await user.press('Compare');
  await user.sees('#diff-verdict', 'Same: 2 leaves within the tolerance');
});

test('steps are read only if their run is named, and keep their choices', async (t) => {
  const at = scratch(t);
  const run = writeRun(at, 9);
  const alone = await serve(t, at('run/step-2'));
  assert.deepEqual((await alone.ask('source')).steps, []);
  for (const route of ['step', 'compare']) {
    assert.equal((await alone.ask(route, { step: 0 })).status, 403);
  }
  const server = await serve(t, run, '--output-dir', run);
  assert.match((await server.ask('job', { name: 'step-1', revision: 0, overwrite: true })).error, /never modified/);
  const numbers = [];
  for (let step = 0; step < 9; ++step) {
    numbers.push((await server.ask('step', { step })).checkpoint);
    await server.ask('preset', { checkpoint: numbers[0], name: 'Nothing' });
  }
  assert.deepEqual(numbers, [1, 2, 3, 4, 5, 6, 7, 8, 0]);
  assert.equal((await server.ask('step', { checkpoint: 2, step: 8 })).checkpoint, 0);
  for (const [step, checkpoint] of numbers.entries()) {
    assert.equal((await server.ask('source', { checkpoint })).step, step);
    assert.equal((await server.ask('state', { checkpoint })).can_undo, step === 0);
  }
});

test('the table shows exact values, and a slice is exported', async (t) => {
  const numbers = Array.from({ length: 2 * 300 * 40 }, (_, i) => i);
  const file = writeSafetensors(scratch(t)('m.safetensors'), { w: [[2, 300, 40], numbers] });
  const user = await open(t, `${(await serve(t, file)).url}#node=1&tab=values`);
  await user.page.getByLabel('dim 0 (2)', { exact: true }).fill('1');
  await user.sees('#figure', 'w [1, :, :]');
  const png = await user.downloaded(() => user.choose('Export', 'PNG'));
  assert.equal(png.toString('latin1', 1, 4), 'PNG');
  await user.press('Table');
  await user.sees('#read-out', '[1, 0, 0] = 12000');
  const goTo = (text) => user.page.getByLabel('Go to').fill(text).then(() => user.page.keyboard.press('Enter'));
  await goTo('300, 0');
  await user.sees('#read-out', 'a row up to 299');
  await goTo('200, -1');
  await user.sees('#figure [aria-selected=true]', '20039');
  await user.page.keyboard.press('ArrowUp');
  await user.sees('#read-out', '[1, 199, 39] = 19999');

  const slice = numbers.slice(12000);
  const csv = String(await user.downloaded(() => user.choose('Export', 'CSV')));
  assert.deepEqual(csv.trim().split('\n').map((line) => line.split(',').map(Number)),
    Array.from({ length: 300 }, (_, row) => slice.slice(40 * row, 40 * row + 40)));
  const npy = await user.downloaded(() => user.choose('Export', 'NumPy'));
  const start = 10 + npy.readUInt16LE(8);
  assert.match(npy.toString('latin1', 10, start), /'<f4'.*\(300, 40,? ?\)/);
  assert.deepEqual(npy.subarray(start), Buffer.from(new Float32Array(slice).buffer));
});

test('an export of 256 MiB takes little memory', async (t) => {
  const server = await serve(t, writeSafetensors(scratch(t)('m.safetensors'), { w: [[2 ** 13, 2 ** 13]] }));
  const peak = () => Number(/VmHWM:\s*(\d+)/.exec(fs.readFileSync(`/proc/${server.pid}/status`, 'utf8'))[1]);
  const { address } = await server.ask('export', { node: 1, format: 'npy' });
  const idle = peak();
  let bytes = 0;
  for await (const chunk of await new Promise((resolve) => { http.get(server.url + address, resolve); })) {
    bytes += chunk.length;
  }
  assert.ok(bytes > 2 ** 28 && bytes <= 2 ** 28 + 128, String(bytes));
  assert.ok(peak() - idle < 32 * 1024, `${peak() - idle} KiB`);
});

test('the tree is seen as one new rank sees it', async (t) => {
  const file = writeSafetensors(scratch(t)('m.safetensors'), { first: [[2]], w: [[8, 2]] });
  const user = await open(t, `${(await serve(t, file)).url}#tab=plan`);
  await user.page.getByLabel('Mesh').fill('pp=2,tp=2');
  await user.press('Text');
  await user.page.getByLabel('Rules').fill('shard w=tp\nplace first=pp:0');
  await user.page.getByLabel('View as rank').fill('3');
  await user.sees('#hint', 'New rank 3 (pp 1, tp 1) has 1 leaf and loads 32 B');
  await user.sees('#tree-rows .portion', '[4:8, 0:2]');
  assert.deepEqual(await user.page.locator('#tree-rows .name').allTextContents(), ['w']);
});

test('ranks are joined by clicking, and by a recipe', async (t) => {
  const folder = path.join(__dirname, '../fixtures/ranks/llama2/model');
  const user = await open(t, (await serve(t, folder)).url);
  await user.sees('#notes', 'listed on its own');
  await user.press('Join ranks…');
  await user.sees('#join-summary', 'kept apart');
  await user.press('Use the Llama layout');
  await user.sees('#join-summary', 'Every row is joined');
  await user.photograph('web-join');
  await user.press('Join');
  await user.sees('#notes', 'shown joined');
  await user.sees('#headline', output('ls', folder, '--merge', 'llama').split('\n')[1]);
  const buffer = Buffer.from(await user.recipe());
  await user.page.goBack();
  await user.sees('#notes', 'listed on its own');
  await user.page.locator('#recipe-file').setInputFiles({ name: 'r.json', mimeType: 'application/json', buffer });
  await user.sees('#notes', 'shown joined');
});

test('an id is looked up', async (t) => {
  const at = scratch(t);
  output('demo', at('ids'), '--id-table');
  const user = await open(t, (await serve(t, at('ids'))).url);
  await user.tab('Id tables');
  await user.sees('#id-report', 'item · DistanceLFU · 480 rows');
  await user.page.getByLabel('Look up').fill('0');
  await user.sees('#id-report', 'embedding [');
  await user.photograph('web-ids');
  await user.page.getByLabel('Look up').fill('seven');
  await user.sees('#id-report', '\'seven\' is not');
});
