import { useId } from 'preact/hooks';

interface Props<Value extends string> {
  legend: string;
  labels: Record<Value, string>;
  value: Value;
  onChange(value: Value): void;
  disabled?: boolean;
}

/** Radio buttons, drawn as one segmented control. */
export function Choice<Value extends string>({
  legend,
  labels,
  value,
  onChange,
  disabled,
}: Props<Value>) {
  const name = useId();
  return (
    <fieldset class="choice" disabled={disabled}>
      <legend>{legend}</legend>
      <div>
        {(Object.keys(labels) as Value[]).map((one) => (
          <label key={one}>
            <input
              type="radio"
              name={name}
              checked={one === value}
              onChange={() => onChange(one)}
            />
            {labels[one]}
          </label>
        ))}
      </div>
    </fieldset>
  );
}
