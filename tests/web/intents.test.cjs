const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { open, output, scratch, serve } = require('./harness.cjs');
const { bytesOf, copied, fixture, makeFiles, runElsewhere } = require('./jobs_harness.cjs');
const { jobs } = require('./intents.json');

const planned = (user) => user.page.locator('#intent-verdict[aria-busy=false]').waitFor();

async function replay(user, at, [action, name, value]) {
  const field = user.page.locator(`#field-${action === 'name' ? 'name' : name}`);
  if (action === 'choose' || action === 'path') {
    const chosen = await field.selectOption(action === 'path' ? { label: value } : value);
    assert.ok(chosen[0].startsWith(action === 'path' ? at(value) : value), chosen[0]);
  } else if (action === 'number') {
    const steps = value - Number(await field.inputValue());
    for (let i = 0; i < Math.abs(steps); ++i) {
      await field.press(steps > 0 ? 'ArrowUp' : 'ArrowDown');
    }
  } else if (action === 'name') {
    await field.fill(name);
  } else if (action === 'tick') {
    await field.click();
  } else {
    assert.ok(await user.page.locator('#intent-start').isDisabled());
    await user.page.locator(`#intent [data-option=${name}]`).first().click();
    await user.page.locator('#field-fix_0').waitFor();
  }
  await planned(user);
  assert.doesNotMatch(await user.page.locator('#intent').innerText(), /--/);
  assert.doesNotMatch((await user.page.locator('#intent .problems').allInnerTexts()).join(), /in Rules/);
}

function numbersIn(bytes, dtype) {
  const size = dtype === 'float32' ? 4 : 2;
  // A bfloat16 is the high half of a float32.
  return Array.from({ length: bytes.length / size }, (_, i) =>
    Buffer.concat([Buffer.alloc(4 - size), bytes.subarray(i * size, (i + 1) * size)]).readFloatLE());
}

function check({ files, tensors, ranks = 1, unchanged = [] }, opened, written) {
  assert.deepEqual(fs.readdirSync(written), files);
  const listing = JSON.parse(output('ls', written, '--json', ...unchanged.length > 0 ? ['--step'] : []));
  assert.equal(listing.ranks, ranks);
  for (const name of unchanged) {
    assert.deepEqual(bytesOf(written, name, '--step'), bytesOf(opened, name, '--step'));
  }
  if (tensors) {
    assert.deepEqual(Object.fromEntries(listing.leaves.map((leaf) =>
      [leaf.path, [leaf.dtype, numbersIn(bytesOf(written, leaf.path), leaf.dtype)]])), tensors);
  }
}

for (const job of jobs) {
  test(`${job.intent} is done by clicking, and by the copied command`, async (t) => {
    const at = scratch(t);
    makeFiles(at);
    const opened = job.fixture ? fixture(job.fixture) : at(job.open);
    const user = await open(t, (await serve(t, opened, at('lora'), '--output-dir', at('out'))).url);
    await user.page.locator(`#intent-${job.intent}`).click();
    await planned(user);
    for (const click of job.clicks) {
      await replay(user, at, click);
    }
    await user.photograph(`web-intent-${job.intent}`);
    const command = await copied(user, '#intent');
    await user.page.locator('#intent-start').click();
    await user.sees('#tasks', 'Wrote');
    const written = at('out', job.clicks.at(-1)[1]);
    check(job.expect, opened, written);

    fs.rmSync(written, { recursive: true });
    runElsewhere(command);
    check(job.expect, opened, written);
  });
}

test('with no output folder, a form plans and gives its command', async (t) => {
  const at = scratch(t);
  makeFiles(at);
  const server = await serve(t, at('run'));
  const user = await open(t, server.url);
  await user.press('Export a model');
  await user.sees('#intent-verdict', '✓');
  await user.sees('#intent-remark', 'no output folder');
  assert.ok(await user.page.locator('#intent-start').isDisabled());
  await replay(user, at, ['name', 'exported']);
  const command = await copied(user, '#intent');
  assert.ok(command.includes(` ${at('run/step_3')} ${path.resolve('exported')} `), command);
  assert.equal((await server.ask('intent-start', { intent: 'export', revision: 0 })).status, 403);
});

test('a job that does not apply says why', async (t) => {
  const at = scratch(t);
  makeFiles(at);
  const user = await open(t, (await serve(t, at('lora'), '--output-dir', at('out'))).url);
  await user.press('Merge an adapter');
  await user.sees('#intent-remark', 'itself an adapter');
  assert.ok(await user.page.locator('#intent-start').isDisabled());
});

test('a form reads only what is served, and writes only into the output folder', async (t) => {
  const at = scratch(t);
  makeFiles(at);
  fs.mkdirSync(at('out/run'));
  fs.symlinkSync(at('demo'), at('out/link'));
  fs.symlinkSync(at('demo'), at('out/run/link'));
  fs.cpSync(at('demo'), at('out/served'), { recursive: true });
  const server = await serve(t, at('run/step_3'), at('out/served'), '--output-dir', at('out'));
  const start = (intent, values, more) => server.ask('intent-start', { intent, values, revision: 0, ...more });

  assert.doesNotMatch(JSON.stringify(await server.ask('intent-form', { intent: 'average' })), /step_[12]/);
  assert.equal((await start('average', {})).status, 403);
  assert.equal((await start('average', { average: at('run/step_1') })).status, 403);
  assert.match((await start('merge', { adapter: at('lora') })).error, /Choose the folder/);
  for (const name of ['', '..', '../x', at('x'), '.x', 'run/.x', 'a/b/c', 'link', 'link/x', 'run/link', 'served/x']) {
    const { status } = await start('export', { name, overwrite: 'true' });
    assert.ok(status === 400 || status === 403, `${name}: ${status}`);
  }
  assert.equal((await start('export', {}, { revision: 1 })).status, 409);
  assert.equal((await start('export', { name: 1 })).status, 400);
  assert.equal((await start('export', {}, { applied: 7 })).status, 404);
  assert.deepEqual((await server.ask('tasks')).tasks, []);
});
