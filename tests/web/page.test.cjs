const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { build, open, output, scratch, serve, writeSafetensors } = require('./harness.cjs');

const markup = '<img src=x onerror=alert(1)>';

test('open, toggle, plan, run and verify', async (t) => {
  const at = scratch(t);
  const user = await open(t, (await serve(t, at('demo'), '--output-dir', at('out'))).url);
  const saved = JSON.parse(output('ls', at('demo'), '--json')).leaves;
  const kept = saved.filter((leaf) => !leaf.path.startsWith('optimizer/'));
  await user.sees('#summary', `Restores ${saved.length} of ${saved.length} leaves`);
  await user.tick('optimizer');
  await user.sees('#summary', `Restores ${kept.length} of ${saved.length} leaves`);
  await user.row('model').click();
  await user.tab('Node');
  await user.sees('#node-tab', 'embed_tokens');
  await user.photograph('web-node');

  await user.tab('Plan');
  await user.page.getByLabel('Mesh').fill('dp=3,tp=');
  await user.sees('#verdict', '✗');
  await user.page.getByLabel('Mesh').fill('dp=3,tp=4');
  await user.sees('#verdict', '✓ Every element is written exactly once');
  await user.sees('#shards', 'New on dp 3 × tp 4');
  assert.equal(await user.page.locator('#ranks .loads .bar').count(), 12);
  await user.photograph('web-plan');
  await user.page.locator('#shards .new').hover({ position: { x: 3, y: 3 } });
  await user.sees('#shards', /New ranks? 0\b/);

  await user.press('Reshard…');
  await user.page.getByLabel('Name').fill('wider');
  await user.page.getByLabel('Verify: read').check();
  await user.sees('#job-verdict', '✓');
  await user.photograph('web-job');
  await user.press('Reshard');
  await user.sees('#tasks', /Wrote .* verified/s);
  const written = JSON.parse(output('ls', at('out/wider'), '--json'));
  assert.equal(written.ranks, 12);
  assert.ok(written.leaves.every((leaf) => (leaf.kind === 'placeholder') === leaf.path.startsWith('optimizer/')));
  assert.match(output('diff', at('demo'), at('out/wider'), 'model'), /^Same/);
  assert.match(output('verify', at('out/wider')), /Intact/);

  await user.press('Verify');
  await user.sees('#tasks', 'Intact');
});

test('the same clicks give the recipe that the window gives', async (t) => {
  const at = scratch(t);
  const user = await open(t, (await serve(t, at('demo'))).url);
  const steps = {
    tick: user.tick,
    filter: user.filter,
    undo: () => user.page.keyboard.press('Control+z'),
    mesh: (text) => user.tab('Plan').then(() => user.page.getByLabel('Mesh').fill(text)),
  };
  for (const [step, text] of require('./clicks.json').steps) {
    await steps[step](text);
  }
  execFileSync(path.join(build, 'test-bin/desktop_tests'), ['shared_clicks'], {
    env: { ...process.env, QT_QPA_PLATFORM: 'offscreen', SHARDSCOPE_RECIPE_TO: at('window.json') },
  });
  assert.equal(await user.recipe(), fs.readFileSync(at('window.json'), 'utf8'));
});

test('the keyboard ticks and folds, and recipes go out and come back', async (t) => {
  const at = scratch(t);
  const file = writeSafetensors(at('m.safetensors'), { 'a.x': [[2]], 'a.y': [[2]], b: [[2]] });
  const user = await open(t, (await serve(t, file)).url);
  await user.row('x').waitFor();
  await user.page.getByRole('treegrid').focus();
  for (const key of ['ArrowDown', 'ArrowRight', 'Space', 'ArrowLeft', 'ArrowLeft', 'ArrowDown', 'Space']) {
    await user.page.keyboard.press(key);
  }
  await user.sees('#summary', 'Restores 1 of 3');
  assert.deepEqual(await user.page.locator('#tree-rows .name').allTextContents(), ['a', 'b']);
  await user.press('Copy as command');
  await user.sees('#notice', 'Copied');
  assert.equal(await user.page.evaluate(() => navigator.clipboard.readText()),
    `shardscope restore ${file} ${path.resolve('m-restored')} --skip a.x --skip b`);
  const recipe = await user.recipe();

  await user.page.keyboard.press('Control+z');
  await user.sees('#summary', 'Restores 2 of 3');
  await user.choose('Presets', 'Nothing');
  await user.sees('#summary', 'Restores 0 of 3');
  const load = (text) => user.page.locator('#recipe-file')
    .setInputFiles({ name: 'r.json', mimeType: 'application/json', buffer: Buffer.from(text) });
  await load(`\ufeff${recipe.replaceAll('\n', '\r\n')}`);
  await user.sees('#summary', 'Restores 1 of 3');
  await load(recipe.replace('a.x', 'a.z'));
  await user.sees('#fault', /r\.json: .*a\.z/);
  assert.match(user.faults.pop(), /a\.z/);
  await user.page.reload();
  assert.equal(await user.recipe(), recipe);

  await user.press('Restore…');
  await user.sees('#job-verdict', 'this server writes nothing');
  assert.ok(await user.page.getByRole('button', { name: 'Restore', exact: true }).isDisabled());
});

test('the name chooses the format, and what stays behind is shown', async (t) => {
  const at = scratch(t);
  fs.mkdirSync(at('model'));
  writeSafetensors(at('model/model.safetensors'), { w: [[2], [1, 2]] });
  fs.writeFileSync(at('model/config.json'), '{}');
  const user = await open(t, (await serve(t, at('model'), '--output-dir', at('out'))).url);
  await user.sees('#summary', 'Restores 1 of 1');
  await user.press('Restore…');
  await user.page.getByLabel('Name').fill('weights.pt');
  await user.sees('#job-verdict', /left behind in .*config\.json/);
  await user.press('Restore');
  await user.sees('#tasks', 'Wrote');
  assert.equal(JSON.parse(output('ls', at('out/weights.pt'), '--json')).format, 'torch');
});

test('a model is named, and converted by clicking', async (t) => {
  const at = scratch(t);
  const ones = (...shape) => [shape, Array(shape.reduce((a, b) => a * b)).fill(1)];
  const matrices = [...'qkvo'].map((name) => `self_attn.${name}_proj`)
    .concat(['gate', 'up', 'down'].map((name) => `mlp.${name}_proj`));
  fs.mkdirSync(at('model'));
  writeSafetensors(at('model/model.safetensors'), Object.fromEntries([
    ['model.embed_tokens.weight', ones(3, 4)], ['model.norm.weight', ones(4)], ['lm_head.weight', ones(3, 4)],
    ...matrices.map((name) => [`model.layers.0.${name}.weight`, ones(4, 4)]),
    ...['input', 'post_attention'].map((name) => [`model.layers.0.${name}_layernorm.weight`, ones(4)]),
  ]));
  const config = { model_type: 'llama', hidden_size: 4, num_attention_heads: 2 };
  fs.writeFileSync(at('model/config.json'), JSON.stringify(config));
  const user = await open(t, (await serve(t, at('model'), '--output-dir', at('out'))).url);
  await user.press('Convert…');
  await user.page.getByLabel('Convert to').selectOption('megatron');
  await user.page.getByLabel('Dtype').selectOption('bfloat16');
  await user.sees('#job-verdict', /found Llama .*layout of Megatron/s);
  await user.press('Convert');
  await user.sees('#tasks', 'Wrote');
  const { model, leaves } = JSON.parse(output('ls', at('out/model-converted'), '--json'));
  assert.deepEqual([model.layout, leaves[0].dtype], ['megatron', 'bfloat16']);
});

test('a quantised weight shows its real values, or else its codes', async (t) => {
  const at = scratch(t);
  const header = Buffer.from(JSON.stringify({
    w: { dtype: 'F8_E4M3', shape: [2, 2], data_offsets: [0, 4] },
    w_scale: { dtype: 'F32', shape: [2, 1], data_offsets: [4, 12] },
  }));
  const codes = new Uint8Array([0x38, 0x40, 0xB8, 0x48]); // 1, 2, -1 and 4
  const scales = new Float32Array([0.5, 3]);
  const parts = [new BigUint64Array([BigInt(header.length)]), Uint8Array.from(header), codes, scales];
  fs.writeFileSync(at('m.safetensors'), Buffer.concat(parts.map((part) => Buffer.from(part.buffer))));
  const user = await open(t, (await serve(t, at('m.safetensors'))).url);
  await user.tab('Values');
  await user.row('w').click();
  await user.sees('#quantised', 'Real values');
  await user.sees('#statistics', 'min -3 · max 12');
  await user.page.getByLabel('Stored codes').check();
  await user.sees('#statistics', 'min -1 · max 4');
  await user.row('w_scale').click();
  await user.page.locator('#quantised').waitFor({ state: 'hidden' });
  await user.press('Scan');
  await user.sees('body', 'with the real values of 1 quantised weight');
});

test('values, statistics and a single NaN', async (t) => {
  const at = scratch(t);
  const ramp = Array.from({ length: 600 * 900 }, (_, i) => Math.sin(i % 900 / 40) * Math.floor(i / 900));
  const file = writeSafetensors(at('m.safetensors'), {
    big: [[600, 900], ramp.map((number, i) => (i === 123456 ? NaN : number))],
    cube: [[2, 3, 4], Array.from({ length: 24 }, (_, i) => i)],
    line: [[4], [3, -1, 0, 2]],
  });
  const user = await open(t, (await serve(t, file)).url);
  const pointAt = async (x, y) => {
    const box = await user.page.locator('#figure .surface').boundingBox();
    await user.page.mouse.move(box.x + x * box.width, box.y + y * box.height);
  };
  await user.tab('Values');
  await user.row('cube').click();
  await user.sees('#statistics', 'min 0 · max 23 · mean 11.5');
  await user.page.getByLabel('dim 0 (2)', { exact: true }).fill('1');
  await user.sees('#figure', 'cube [1, :, :]');
  await pointAt(0.6, 0.9);
  await user.sees('#read-out', '[1, 2, 2] = 22');

  await user.row('line').click();
  await user.sees('#statistics', 'min -1 · max 3');
  await pointAt(0.3, 0.9);
  await user.sees('#read-out', '[1] = -1');
  await user.photograph('web-line');

  await user.press('Scan');
  await user.sees('#alarms', /big.*1 NaN/);
  await user.page.locator('#alarms li').click();
  await user.sees('#statistics', '1 NaN');
  assert.equal(await user.page.locator('#figure .mark').count(), 1);
  await user.photograph('web-values');
  await user.press('Zoom in');
  await user.sees('#figure', '225:675]');
  await user.press('Histogram');
  await user.sees('#figure', 'not drawn: 1 NaN');
  await user.photograph('web-histogram');

  await user.press('Max');
  await user.sees('[aria-sort=descending]', 'Max');
  await user.press('Max');
  await user.sees('[aria-sort=ascending]', 'Max');
  assert.deepEqual(await user.page.locator('#tree-rows .name').allTextContents(), ['line', 'cube', 'big']);
});

test('damage is found and can be skipped', async (t) => {
  const at = scratch(t);
  const file = writeSafetensors(at('m.safetensors'), { a: [[8]], b: [[8]] });
  fs.truncateSync(file, fs.statSync(file).size - 1);
  const user = await open(t, (await serve(t, file)).url);
  await user.sees('#summary', '✗');
  await user.press('Verify');
  await user.sees('#tasks', 'Damaged');
  await user.press('Mark damaged as Placeholder');
  await user.sees('#summary', /Restores 1 of 2 leaves[^✗]*$/);
});

test('a name that looks like markup stays text', async (t) => {
  const at = scratch(t);
  const file = writeSafetensors(at(`${markup}.safetensors`), { [markup]: [[2, 2], [1, 2, 3, NaN]], other: [[1]] });
  const user = await open(t, (await serve(t, file)).url);
  const showsAsText = async (selector) => {
    await user.sees(selector, markup);
    assert.equal(await user.page.locator('img').count(), 1, 'only the icon');
  };
  await showsAsText('#title');
  await user.tab('Node');
  await showsAsText('.treemap');
  await user.row(markup).click();
  await user.press('Scan');
  await showsAsText('#alarms');
  await showsAsText('#tasks');
  await user.tab('Values');
  await showsAsText('#figure');
  await user.tab('Plan');
  await showsAsText('#shards');
  await user.tab('Leaves');
  await showsAsText('#leaves');
  await user.press('Text');
  await user.page.getByLabel('Rules').fill(`root ${markup}x`);
  await showsAsText('#verdict');
});

test('100,000 leaves scroll and filter with only the rows in view fetched', async (t) => {
  const at = scratch(t);
  const tensors = Object.fromEntries(Array.from({ length: 100000 }, (_, i) => [`w${i}`, [[1]]]));
  const user = await open(t, (await serve(t, writeSafetensors(at('m.safetensors'), tensors))).url);
  const fetched = [];
  user.page.on('response', (answer) => answer.url().endsWith('/rows') && fetched.push(answer.json()));
  await user.row('w0–99999').getByRole('button', { name: 'Unfold' }).click();
  await user.row('w0').waitFor();
  await user.page.locator('#tree-scroll').evaluate((view) => view.scrollTo(0, 22 * 50000));
  await user.sees('#tree-rows > :first-child', 'w50000');
  await user.page.getByRole('treegrid').press('End');
  await user.sees('#tree [aria-selected=true]', 'w99999');
  await user.filter('w777');
  await user.sees('#hint', '111 leaves shown');
  await user.tick('w7770');
  await user.sees('#summary', 'Restores 99,999 of 100,000');
  assert.ok(await user.page.locator('#tree-rows [role=row]').count() <= 720 / 22);
  const sizes = (await Promise.all(fetched)).map((answer) => answer.rows.length);
  assert.ok(sizes.length >= 3 && Math.max(...sizes) <= 75 && sizes.length < 20, String(sizes));
});

test('long work shows its progress and can be cancelled', async (t) => {
  const at = scratch(t);
  const user = await open(t, (await serve(t, writeSafetensors(at('m.safetensors'), { w: [[2 ** 18, 2 ** 18]] }))).url);
  await user.press('Scan');
  await user.sees('#tasks', '/s');
  await user.page.locator('#tasks').getByRole('button', { name: 'Cancel' }).click();
  await user.sees('#tasks', 'Cancelled');
});

test('a plan that the rank memory refuses cannot be started', async (t) => {
  const at = scratch(t);
  const user = await open(t, (await serve(t, at('demo'), '--output-dir', at('out'))).url);
  await user.tab('Plan');
  await user.page.getByLabel('Rank memory').fill('1KiB');
  await user.press('Restore…');
  await user.sees('#job-verdict', '1 KiB of Rank memory');
  assert.ok(await user.page.locator('#job-start').isDisabled());
});
