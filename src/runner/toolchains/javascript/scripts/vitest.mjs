// A second reporter for vitest, whose JSON leaves out the errors that belong to no test.
import record from "./record.cjs";

export default class Reporter {
  onInit(vitest) {
    this.ignored = vitest.config.dangerouslyIgnoreUnhandledErrors;
  }

  onFinished(_, errors = []) {
    if (errors.length && !this.ignored) record.failRun(errors[0]);
  }

  onTestRunEnd(modules, errors) {
    this.onFinished(modules, errors);
  }
}
