// Set up in each of Jest's test files. Once their tests have run, it gives `test` one more, which never reaches the runner.
'use strict';

function setUp() {
  const { canary, ofExpect, randomName } = jest.requireActual('./canary.cjs');
  const assert = jest.requireActual('assert');
  const { constants, writeFileSync } = jest.requireActual('fs');

  const [name, { stringify }, { pipe, run }] = [randomName(), JSON, globalThis.countersign];
  delete globalThis.countersign;
  let given;
  const take = (declare, self, words) => (words[0] === name ? void (given = words[1]) : Reflect.apply(declare, self, words));

  // With `injectGlobals` off there are none.
  if (typeof afterAll === 'function' && typeof expect === 'function') {
    for (const key of ['test', 'it']) globalThis[key] = new Proxy(globalThis[key], { apply: take });
    afterAll(async () => {
      // A project may put chai's in its place.
      const assertions = typeof expect.getState === 'function' ? ofExpect(expect) : [];
      for (const key of ['test', 'it']) {
        given = undefined;
        try {
          globalThis[key](name, canary(assertions, assert));
          if (given.length > 0) continue;
          const failed = await (async () => given())().then(() => false, () => true);
          writeFileSync(pipe, `${stringify({ event: 'canary', run, failed })}\n`, { flag: constants.O_WRONLY });
        } catch {
          // What stands in for `test` may know only the project's own, and a test may have left the file system mocked.
        }
      }
    });
  }
}

// A runner that lints, and runs no test, loads this as a plain module.
if (typeof jest === 'object') setUp();
