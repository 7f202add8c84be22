// What the tests of jobs share.
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { build, writeSafetensors } = require('./harness.cjs');
const script = require('./intents.json');

const program = process.env.SHARDSCOPE ?? path.join(build, 'bin/shardscope');
const fixture = (name) => path.join(__dirname, '../fixtures', name);

/** Writes the run and the adapter of intents.json. */
function makeFiles(at) {
  for (const [name, content] of Object.entries(script.make)) {
    fs.mkdirSync(path.dirname(at(name)), { recursive: true });
    if (name.endsWith('.safetensors')) {
      writeSafetensors(at(name), content);
    } else {
      fs.writeFileSync(at(name), JSON.stringify(content));
    }
  }
}

/** What a button within `scope` puts on the clipboard. */
async function copied({ page }, scope, name = 'Copy as command') {
  await page.evaluate(() => navigator.clipboard.writeText(''));
  await page.locator(scope).getByRole('button', { name }).click();
  for (let tries = 0; tries < 600; ++tries) {
    const text = await page.evaluate(() => navigator.clipboard.readText());
    if (text) {
      return text;
    }
    await page.waitForTimeout(50);
  }
  throw new Error(`${name} copied nothing`);
}

/** Runs a command in a folder that is not the server's. */
const runElsewhere = (command) => execFileSync('sh', ['-c', command], {
  cwd: '/', stdio: 'pipe', env: { ...process.env, PATH: `${path.dirname(path.resolve(program))}:${process.env.PATH}` },
});

const bytesOf = (...words) => execFileSync(program, ['cat', ...words, '--raw']);

module.exports = { bytesOf, copied, fixture, makeFiles, runElsewhere };
