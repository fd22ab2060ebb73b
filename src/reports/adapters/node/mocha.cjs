// Mocha, by listening to its runner beside the project's reporter.
'use strict';

const { Session } = require('./session.cjs');

let session;

/** Loading test files runs their code, so a session begins before that. */
function begin() {
  if (!session && Session.mayBegin()) session = new Session('mocha');
}

function listen(runner) {
  const ours = session;
  const fileOf = (runnable) => runnable.file ?? runnable.parent?.file;
  const report = (outcome) => (test, error) => {
    const details = { milliseconds: test.duration, error, flaky: test.currentRetry?.() > 0 };
    ours.result(fileOf(test), test.titlePath(), outcome, details);
  };
  // Mocha forgets the tests that `.only` leaves out.
  const findOnly = (suite) => {
    [...suite._onlyTests, ...suite._onlySuites].forEach((chosen) => ours.passOver(fileOf(chosen)));
    suite.suites.forEach(findOnly);
  };
  if (runner.suite?._onlyTests) findOnly(runner.suite);
  runner.on('test', (test) => ours.start(fileOf(test), test.titlePath()));
  runner.on('pass', report('passed'));
  runner.on('fail', report('failed'));
  runner.on('pending', report('skipped'));
  runner.once('end', () => {
    ours.reachLoadedFiles();
    // A test may abort the runner, which then calls the rest a success.
    if (!runner._abort || runner.failures > 0) ours.end(runner.failures === 0);
    ours.release();
    session = undefined;
  });
}

function adapt(Mocha) {
  const { loadFilesAsync, run } = Mocha.prototype;
  let isRunning = false;
  if (loadFilesAsync) {
    Mocha.prototype.loadFilesAsync = function loadInSession() {
      begin();
      return loadFilesAsync.apply(this, arguments);
    };
  }
  Mocha.prototype.run = function runObserved() {
    begin();
    if (!session || isRunning) return run.apply(this, arguments);
    // The reporter is made with the runner in hand, before any test starts.
    const Reporter = this._reporter;
    this._reporter = new Proxy(Reporter, {
      construct: (_, [runner, ...rest]) => {
        this._reporter = Reporter;
        isRunning = true;
        listen(runner);
        runner.once('end', () => (isRunning = false));
        return new Reporter(runner, ...rest);
      },
    });
    return run.apply(this, arguments);
  };
}

module.exports = { adapt };
