const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { open, output, scratch, serve, writeSafetensors } = require('./harness.cjs');
const { copied, fixture } = require('./jobs_harness.cjs');

test('a conflict in the Plan tab has its button, which sends only its position', async (t) => {
  const server = await serve(t, fixture('steps/verl'));
  const user = await open(t, `${server.url}#tab=plan`);
  await user.page.getByLabel('Mesh').fill('fsdp=3');
  await user.sees('#verdict .fixes', 'rank');
  assert.doesNotMatch(await user.page.locator('#verdict').innerText(), /--|in Rules/);
  await user.photograph('web-plan-fix');
  assert.equal((await server.ask('plan-fix', { problem: 0, fix: 99 })).status, 400);
  assert.equal((await server.ask('plan-fix', { problem: 0, fix: 0, revision: 0 })).status, 409);

  const sent = user.page.waitForRequest('**/plan-fix');
  await user.page.locator('#verdict [data-option=per-rank]').first().click();
  assert.deepEqual(Object.keys((await sent).postDataJSON()).sort(),
    ['checkpoint', 'fix', 'once', 'problem', 'rank_memory', 'revision']);
  await user.sees('#verdict', '✓');
  assert.equal(await user.page.locator('#rule-list .phrase').count(), 1);
  await user.press('Undo');
  await user.sees('#verdict', '✗');
});

test('the dialog for experts has the buttons too', async (t) => {
  const at = scratch(t);
  const user = await open(t, `${(await serve(t, fixture('steps/verl'), '--output-dir', at('out'))).url}#tab=plan`);
  await user.page.getByLabel('Mesh').fill('fsdp=3');
  await user.press('Reshard…');
  await user.page.locator('#job-verdict[aria-busy=false] [data-option=per-rank]').first().click();
  await user.sees('#job-verdict', '✓');
});

test('a form offers to overwrite, and then warns of it', async (t) => {
  const at = scratch(t);
  const file = writeSafetensors(at('m.safetensors'), { w: [[2], [1, 2]] });
  output('restore', file, at('out/taken'), '--to', 'safetensors');
  const user = await open(t, (await serve(t, file, '--output-dir', at('out'))).url);
  await user.press('Export a model');
  await user.page.locator('#field-name').fill('taken');
  await user.press('Overwrite it');
  await user.sees('#intent-verdict', 'will be replaced');
  assert.ok(await user.page.locator('#field-overwrite').isChecked());
  assert.match(await copied(user, '#intent'), / --overwrite$/);
});

test('damage that Verify finds reaches the footer and the verdict', async (t) => {
  const at = scratch(t);
  const sound = writeSafetensors(at('m.safetensors'), { a: [[2], [1234.5, 6789.25]], b: [[1], [1]] });
  output('restore', sound, at('m.npz'));
  const bytes = fs.readFileSync(at('m.npz'));
  bytes[bytes.indexOf(Buffer.from(new Float32Array([1234.5, 6789.25]).buffer))] ^= 1;
  fs.writeFileSync(at('m.npz'), bytes);
  const user = await open(t, `${(await serve(t, at('m.npz'))).url}#tab=plan`);
  await user.sees('#verdict', '✓');
  await user.press('Verify');
  await user.sees('#summary', '✗ 1 problem');
  await user.page.locator('#verdict[aria-busy=false] [data-option=skip]').click();
  await user.sees('#verdict', '✓');
  await user.sees('#summary', 'Restores 1 of 2');
});
