// Several tabs, the address, and a connection that breaks.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { open, scratch, serve, tunnel, writeSafetensors } = require('./harness.cjs');

const three = (at) => writeSafetensors(at('m.safetensors'), { a: [[2], [1, 2]], b: [[6]], c: [[4]] });
const names = (user) => user.page.locator('#tree-rows .name').allTextContents();

test('two tabs are kept in step', async (t) => {
  const { url } = await serve(t, three(scratch(t)));
  const [one, two] = [await open(t, url), await open(t, `${url}#tab=plan`)];
  await one.tick('a');
  await one.tab('Plan');
  await one.page.getByLabel('Mesh').fill('2');
  await two.sees('#summary', 'Restores 2 of 3');
  await two.sees('#tree-rows .placeholder', 'a');
  await two.sees('#verdict', '2 ranks');
  assert.equal(await two.page.getByLabel('Mesh').inputValue(), '2');
  await two.tick('b');
  await one.sees('#summary', 'Restores 1 of 3');
});

test('nothing acts on choices that are not on the screen', async (t) => {
  const at = scratch(t);
  const server = await serve(t, three(at), '--output-dir', at('out'));
  const user = await open(t, server.url);
  // The page hears of no other tab until it acts.
  await user.page.route('**/pulse', (route) => route.fulfill({ json: { tasks: [], revision: 0 } }));
  await user.tick('c');
  await user.sees('#summary', 'Restores 2 of 3');
  let downloads = 0;
  user.page.on('download', () => ++downloads);
  const elsewhere = () => server.ask('toggle', { nodes: [1] });
  for (const action of [() => user.tick('b'), () => user.press('Undo'), () => user.press('Download recipe'),
    () => user.press('Copy as command'), () => user.choose('Presets', 'Nothing')]) {
    const { revision } = await elsewhere();
    await action();
    await user.sees('#banner:visible', 'changed in another tab');
    assert.match(user.faults.pop(), /another tab/);
    await user.sees('#summary', `Restores ${revision % 2 + 1} of 3`);
    assert.equal((await server.ask('state')).revision, revision);
    await user.press('Dismiss');
  }
  assert.equal(downloads, 0);
  await user.press('Restore…');
  await user.sees('#job-verdict', 'Restores 1 of 3');
  await elsewhere();
  await user.press('Restore');
  await user.sees('#job-verdict', 'Restores 2 of 3');
  assert.deepEqual((await server.ask('tasks')).tasks, []);
  assert.deepEqual(fs.readdirSync(at('out')), []);
});

test('the address holds the place, for reload, Back and a link', async (t) => {
  const at = scratch(t);
  const { url } = await serve(t, at('demo'), three(at));
  const user = await open(t, url.slice(0, -1));
  await user.page.getByLabel('Checkpoint', { exact: true }).selectOption('m.safetensors');
  await user.sees('#title', 'm.safetensors');
  await user.filter('float32');
  await user.press('Size');
  await user.sees('[aria-sort=descending]', 'Size');
  await user.row('a').click();
  await user.tab('Values');
  const isThere = async (who) => {
    await who.sees('#statistics', 'min 1 · max 2');
    await who.sees('#tree [aria-selected=true] .name', 'a');
    assert.equal(await who.page.getByLabel('Filter').inputValue(), 'float32');
    assert.deepEqual(await names(who), ['b', 'c', 'a']);
  };
  await user.page.reload();
  await isThere(user);
  await isThere(await open(t, user.page.url().replace('/#', '#')));

  await user.press('↑ Whole checkpoint');
  await user.sees('#overview-tab:visible', 'All tensors');
  assert.equal(user.page.url(), `${url}#checkpoint=1`);
  await user.page.goBack();
  await isThere(user);
  await user.page.goBack();
  await user.sees('#tabs [aria-selected=true]', 'Overview');
  await user.page.goto(`${url}#node=999999&sort=99&tab=none`);
  await user.sees('#title', 'demo');
  await user.row('model').waitFor();
});

test('a tick outlasts a broken tunnel, and the list of jobs recovers', async (t) => {
  const at = scratch(t);
  const server = await serve(t, writeSafetensors(at('m.safetensors'), { a: [[2 ** 18, 2 ** 18]], b: [[1]] }));
  const line = await tunnel(t, server);
  const user = await open(t, line.url);
  await user.press('Scan');
  await user.sees('#tasks', '/s');
  await user.sees('#connection', 'Connected');
  line.cut();
  await user.sees('#connection', 'Not connected');
  await server.ask('cancel', { task: 1 });
  await user.tick('b');
  await user.sees('#offline', '1 change is waiting');
  await user.photograph('web-offline');
  line.mend();
  await user.sees('#summary', 'Restores 1 of 2');
  await user.sees('#tasks', 'Cancelled');
  assert.ok(await user.page.locator('#offline').isHidden());

  await user.page.locator('#tasks').getByRole('button', { name: 'Dismiss' }).click();
  await user.page.locator('#tasks li').waitFor({ state: 'detached' });
  await user.page.reload();
  await user.press('Verify');
  await user.sees('#tasks', 'Verify');
  assert.equal(await user.page.locator('#tasks li').count(), 1, 'a dismissed task stays away');
});

test('a tick whose answer is lost counts once', async (t) => {
  const server = await serve(t, three(scratch(t)));
  const user = await open(t, server.url);
  await user.page.route('**/toggle-row', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await user.tick('a');
  await user.sees('#summary', 'Restores 2 of 3');
  assert.equal((await server.ask('state')).revision, 1);
});
