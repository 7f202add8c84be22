// A real server on loopback, and a real Chromium.
const assert = require('node:assert/strict');
const { execFileSync, spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');
const readline = require('node:readline');
const { after } = require('node:test');
const { chromium } = require('playwright-core');

const build = path.join(__dirname, '../../build/release');
const program = process.env.SHARDSCOPE ?? path.join(build, 'bin/shardscope');

const cleanUps = new WeakMap();

/** Runs `work` after the test, last registered first. */
function afterwards(test, work) {
  if (!cleanUps.has(test)) {
    cleanUps.set(test, []);
    test.after(async () => {
      for (const each of cleanUps.get(test)) {
        await each();
      }
    });
  }
  cleanUps.get(test).unshift(work);
}

/** A folder that holds the demo as `demo`, and an empty `out`. */
function scratch(test) {
  const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'shardscope-web-')));
  afterwards(test, () => fs.rmSync(folder, { recursive: true }));
  const at = (...names) => path.join(folder, ...names);
  fs.mkdirSync(at('out'));
  output('demo', at('demo'));
  return at;
}

const output = (...words) => execFileSync(program, words, { encoding: 'utf8', maxBuffer: 1 << 28, stdio: 'pipe' });
const outcome = (...words) => spawnSync(program, words, { encoding: 'utf8', timeout: 60000 });

/** Tensors are `name: [shape, numbers]`, in float32. With no numbers they are zeros that take no room on the disk. */
function writeSafetensors(file, tensors) {
  const header = {};
  let size = 0;
  for (const [name, [shape]] of Object.entries(tensors)) {
    header[name] = { dtype: 'F32', shape, data_offsets: [size, size += shape.reduce((a, b) => a * b, 4)] };
  }
  const text = Buffer.from(JSON.stringify(header));
  const out = fs.openSync(file, 'w');
  fs.writeSync(out, Buffer.concat([Buffer.from(new BigUint64Array([BigInt(text.length)]).buffer), text]));
  fs.ftruncateSync(out, 8 + text.length + size);
  for (const [name, [, numbers]] of Object.entries(tensors).filter(([, tensor]) => tensor[1])) {
    const bytes = Buffer.from(new Float32Array(numbers).buffer);
    fs.writeSync(out, bytes, 0, bytes.length, 8 + text.length + header[name].data_offsets[0]);
  }
  fs.closeSync(out);
  return file;
}

/** Six layers of `attn.q`, `mlp.down` and `mlp.up`. Each is 2 × 2: `first(layer, part)`, and zeros. */
function writeLayers(file, first = () => 1) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  return writeSafetensors(file, Object.fromEntries([0, 1, 2, 3, 4, 5].flatMap((layer) => (
    ['attn.q', 'mlp.down', 'mlp.up'].map((part) => [`layers.${layer}.${part}`, [[2, 2], [first(layer, part)]]])))));
}

/** Starts `shardscope serve`. After the test it must still be running, and end cleanly when interrupted. */
async function serve(test, ...words) {
  const child = spawn(program, ['serve', '--json', ...words], { stdio: ['ignore', 'pipe', 'inherit'] });
  const exit = once(child, 'exit');
  const stop = async () => {
    child.kill('SIGINT');
    assert.deepEqual(await exit, [0, null]);
  };
  afterwards(test, stop);
  let text = '';
  for await (const line of readline.createInterface(child.stdout)) {
    text += line;
    if (line.endsWith('}')) {
      break;
    }
  }
  const server = JSON.parse(text);

  /** Resolves to the status, the headers and the text of the answer. */
  const send = (address, { body, ...options } = {}) => new Promise((resolve, reject) => {
    http.request({ host: '127.0.0.1', port: server.port, path: address, agent: false, ...options }, async (answer) => {
      let received = '';
      for await (const chunk of answer.setEncoding('utf8')) {
        received += chunk;
      }
      resolve({ status: answer.statusCode, headers: answer.headers, text: received });
    }).on('error', reject).end(body);
  });
  const ask = async (route, given = {}, options = {}) => {
    const body = typeof given === 'string' ? given : JSON.stringify(given);
    const { status, text: answer } = await send(`/${server.token}/api/${route}`, { method: 'POST', body, ...options });
    return { status, ...JSON.parse(answer) };
  };
  return { ...server, pid: child.pid, send, ask, stop };
}

/** A port on loopback that leads to the server, as `ssh -L` does, and can be cut. */
async function tunnel(test, server) {
  const sockets = new Set();
  let isCut = false;
  const listener = net.createServer((near) => {
    if (isCut) {
      near.destroy();
      return;
    }
    const far = net.connect(server.port, '127.0.0.1');
    for (const [from, to] of [[near, far], [far, near]]) {
      sockets.add(from);
      from.on('error', () => {}).on('close', () => sockets.delete(from) && to.destroy()).pipe(to);
    }
  }).listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const cut = () => {
    isCut = true;
    sockets.forEach((socket) => socket.destroy());
  };
  afterwards(test, () => {
    cut();
    listener.close();
  });
  return { url: `http://127.0.0.1:${listener.address().port}/${server.token}/`, cut, mend: () => { isCut = false; } };
}

let launched;
after(async () => (await launched)?.close());

/** One for all the tests of a file. Each page has a profile of its own. */
function sharedBrowser() {
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  return launched ??= chromium.launch({
    executablePath, args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--no-proxy-server'],
    ignoreDefaultArgs: ['--hide-scrollbars'],
  });
}

/** Opens an address. The test fails on a script error, a broken policy, an alert or a request to anywhere else. */
async function open(test, url, options = {}) {
  const browser = await sharedBrowser();
  const page = await browser.newPage({
    viewport: { width: 1280, height: 720 }, permissions: ['clipboard-read', 'clipboard-write'], ...options,
  });
  const faults = [];
  const site = url.replace(/\/?([?#].*)?$/, '');
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('dialog', (box) => faults.push(`dialog: ${box.message()}`));
  page.on('console', (message) => /Policy|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on('request', (request) => request.url().startsWith(site) || faults.push(`request: ${request.url()}`));
  afterwards(test, async () => {
    await page.context().close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  await page.locator('main[inert]').waitFor({ state: 'detached' });

  const row = (name) => page.locator('#tree-rows [role=row]')
    .filter({ has: page.locator('.name').getByText(name, { exact: true }) }).first();
  const sees = (selector, text) => page.locator(selector).filter({ hasText: text }).first().waitFor()
    .catch(async () => {
      assert.fail(`${selector} never showed ${text}, but ${await page.locator(selector).allTextContents()}`);
    });
  const filter = async (text) => {
    const answered = page.waitForResponse((answer) => answer.request().postDataJSON()?.filter === text);
    await page.getByLabel('Filter').fill(text);
    await sees('#hint', text ? `${(await (await answered).json()).shown_leaves} shown` : 'Ticked rows');
  };
  const choose = async (menu, item) => {
    await page.getByRole('button', { name: menu, exact: true }).click();
    await page.getByRole('menuitem', { name: item }).click();
  };
  /** The bytes of the file that `action` makes the browser save. */
  const downloaded = async (action) => {
    const [download] = await Promise.all([page.waitForEvent('download'), action()]);
    return fs.readFileSync(await download.path());
  };
  return {
    page, row, sees, filter, faults,
    tick: (name) => row(name).getByRole('checkbox').click(),
    press: (name) => page.getByRole('button', { name, exact: true }).click(),
    tab: (name) => page.getByRole('tab', { name }).click(),
    choose,
    downloaded,
    recipe: async () => String(await downloaded(() => page.getByRole('button', { name: 'Download recipe' }).click())),
    /** Saves a picture, if SHARDSCOPE_SHOTS names a folder for it. */
    async photograph(name) {
      for (const colorScheme of process.env.SHARDSCOPE_SHOTS ? ['dark', 'light'] : []) {
        await page.emulateMedia({ colorScheme });
        await page.waitForTimeout(300);
        await page.screenshot({ path: path.join(process.env.SHARDSCOPE_SHOTS, `${name}-${colorScheme}.png`) });
      }
    },
  };
}

module.exports = { build, open, outcome, output, scratch, serve, tunnel, writeLayers, writeSafetensors };
