const assert = require('node:assert/strict');
const { test } = require('node:test');
const { open, scratch, serve, writeLayers } = require('./harness.cjs');

test('Open address goes to what is served, and says why not elsewhere', async (t) => {
  const at = scratch(t);
  const other = writeLayers(at('other.safetensors'));
  const server = await serve(t, at('demo'), other);
  const user = await open(t, server.url);
  await user.press('Open address…');
  const field = user.page.locator('#address');
  await field.fill(`http://me:hush@127.0.0.1:${server.port}/model.pt?signature=hush`);
  await field.press('Enter');
  await user.sees('#address-fault', 'is not served');
  assert.doesNotMatch(await user.page.locator('#address-fault').innerText(), /hush/);
  await user.photograph('web-open-address');

  await field.fill(other);
  await field.press('Enter');
  await user.sees('#title', 'other.safetensors');
});
