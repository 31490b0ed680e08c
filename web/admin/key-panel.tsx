import { useEffect, useRef, useState } from 'preact/hooks';
import type { ChangeReport, KeyReport, LimiterReport } from '../../bindings/js/admin/api-types.js';
import { amount, duration, visible } from '../parts/format.js';
import { ApiError, ask } from './api.js';
import { Field, Form } from './form.js';
import { RuleName } from './rules.js';

function Usage({ report: { key, found, blockedMs, override, rules } }: { report: KeyReport }) {
  const overridden = Object.entries(override?.limit ?? {}).map(
    ([name, limit]) => `${name} ${amount(limit)}`,
  );
  return (
    <div>
      <p class="key">{visible(key)}</p>
      {!found && <p>This key has no usage, block or override.</p>}
      {blockedMs > 0 && <p class="bad">Blocked for another {duration(blockedMs)}.</p>}
      {override && (
        <p class="accent">
          Override for another {duration(override.leftMs)}: {overridden.join(', ')}.
        </p>
      )}
      {found && (
        <table>
          <thead>
            <tr>
              <th scope="col">Rule</th>
              <th scope="col">Used</th>
              <th scope="col" class="number">
                All back in
              </th>
            </tr>
          </thead>
          <tbody>
            {rules.map((rule) => (
              <tr key={`${rule.plan} ${rule.name}`}>
                <RuleName {...rule} />
                <td>
                  {amount(rule.used)} of {amount(rule.limit)}
                </td>
                <td class="number">{rule.resetMs > 0 ? duration(rule.resetMs) : '–'}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </div>
  );
}

/** The key that the buttons act on. It has no report while the store is down. */
interface Subject {
  key: string;
  rule: string | undefined;
  report?: KeyReport;
}

function Changes({
  subject: { key, rule, report },
  ruleNames,
  send,
}: {
  subject: Subject;
  ruleNames: string[];
  send(endpoint: string, fields?: object): void;
}) {
  const names = rule === undefined ? ruleNames : [rule];
  const button = (label: string, onClick: () => void) => (
    <button type="button" onClick={onClick}>
      {label}
    </button>
  );
  // A new override replaces the whole of the old one, so the form starts from that.
  const limitOf = (name: string) =>
    `${Object.entries(report?.override?.limit ?? {}).find(([one]) => one === name)?.[1] ?? ''}`;
  const setOverride = (values: Record<string, string>) => {
    const typed = names
      .map((name, at) => [name, values[at]])
      .filter(([, limit]) => limit.trim() !== '');
    send('override', { limit: Object.fromEntries(typed), for: values.for });
  };
  const reset = () => confirm(`Erase all usage and blocks of ${visible(key)}?`) && send('reset');
  return (
    <>
      <Form
        action="Block"
        onSubmit={(values) => send('block', values)}
        extra={button('Unblock', () => send('unblock'))}
      >
        <Field label="Block for" name="for" defaultValue="1h" required />
      </Form>
      <Form
        action="Override"
        onSubmit={setOverride}
        extra={button('Remove override', () => send('override', { limit: null }))}
      >
        {names.map((name, at) => (
          <Field
            key={`${name} ${limitOf(name)}`}
            label={`Limit of ${name}`}
            name={`${at}`}
            defaultValue={limitOf(name)}
          />
        ))}
        <Field label="Override for" name="for" defaultValue="1d" required />
      </Form>
      <div class="row">{button('Reset usage', reset)}</div>
    </>
  );
}

export function KeyPanel({
  limiter,
  chosen,
}: {
  limiter: LimiterReport;
  chosen?: { key: string };
}) {
  const [subject, setSubject] = useState<Subject>();
  const [outcome, setOutcome] = useState({ text: '', isError: false });
  const latest = useRef(0);
  const panel = useRef<HTMLElement>(null);
  const ruleNames = [...new Set(limiter.rules.map(({ name }) => name))];

  async function send(endpoint: string, key: string, rule: string | undefined, fields?: object) {
    const number = ++latest.current;
    // The buttons must never act on another key than the one that was asked for last.
    if (endpoint === 'key') setSubject(undefined);
    setOutcome({ text: 'Working…', isError: false });
    try {
      const report = await ask<ChangeReport>(endpoint, {
        ...fields,
        limiter: limiter.name,
        key,
        rule,
      });
      if (number !== latest.current) return;
      setSubject({ key: report.key, rule, report });
      setOutcome({ text: report.message ?? '', isError: false });
    } catch (error) {
      if (number !== latest.current) return;
      // A block still applies in the instance that answers.
      if (error instanceof ApiError && error.status === 503) setSubject({ key, rule });
      setOutcome({ text: (error as Error).message, isError: true });
    }
  }

  useEffect(() => {
    if (chosen === undefined) return;
    send('key', chosen.key, undefined);
    panel.current?.querySelector('form')?.reset();
    panel.current?.focus();
  }, [chosen]);

  return (
    <section class="card stack" aria-labelledby="key" tabIndex={-1} ref={panel}>
      <div>
        <h2 id="key">Look up a key</h2>
        <p class="lead">
          Changes hold for {limiter.store ? 'all instances' : 'this instance only'}.
        </p>
      </div>
      <Form action="Look up" onSubmit={({ key, rule }) => send('key', key, rule || undefined)}>
        <Field label="Key or address" name="key" required />
        {ruleNames.length > 1 && (
          <label class="field">
            <span class="label">Under</span>
            <select name="rule">
              <option value="">all rules</option>
              {ruleNames.map((name) => (
                <option key={name} value={name}>
                  {name}
                </option>
              ))}
            </select>
          </label>
        )}
      </Form>
      {subject?.report ? (
        <Usage report={subject.report} />
      ) : (
        subject && <p class="key">{visible(subject.key)}</p>
      )}
      <p role="status" class={outcome.isError ? 'notice' : 'good'}>
        {outcome.text}
      </p>
      {subject && (
        <Changes
          subject={subject}
          ruleNames={ruleNames}
          send={(endpoint, fields) => send(endpoint, subject.key, subject.rule, fields)}
        />
      )}
    </section>
  );
}
