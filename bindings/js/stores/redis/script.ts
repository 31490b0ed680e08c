/** A journal longer than this takes no new entry until its caller has brought a checkpoint. */
const MAX_JOURNAL_BYTES = 16_384;
/** In the year 2255. */
const FAR_FUTURE_MS = 9e12;

/**
 * Puts calls in order, and knows nothing of what they mean. A value is `T1<expiry ms>:<journal>`.
 *
 * KEYS: the lane's receipt, the keys that get an entry, and those that only get a checkpoint.
 * ARGV: 1 the batch's number in its lane; 2 to 5 its sentMs, slackMs, receiptMs and horizonMs;
 *   6 the end of each entry, or nothing for an inquiry; 7 the index of the last key with an entry,
 *   negated if TIME is not to be tried. Then each entry's calls, after its lifetime if that is not
 *   the horizon; `=` repeats the one before. Then for each checkpoint a key index, the id that it
 *   covers, and its text.
 * Reply: lines. The first is the batch's number, A (applied) or V (void), the time, and T if TIME
 *   was used. Each other is a value as it stood before its entry: `!` if it is foreign, and with an
 *   `F` in front if it is full. The reply is also kept as the lane's receipt. For a batch that comes
 *   again it is given back, with `R`, the current time and a space in front.
 *
 * Where TIME is refused, the time follows from how far off a known deadline is.
 */
export const SCRIPT = `
local call, format, match, find = redis.call, string.format, string.match, string.find
local lane, last = KEYS[1], tonumber(ARGV[7])
local time = last > 0 and redis.pcall('TIME')
local values = call('MGET', unpack(KEYS))
local receipt, now, clock = values[1], 0, ' T'
if time and time[1] then
  now = time[1] * 1000 + math.floor(time[2] / 1000)
else
  local ttl = call('PTTL', lane)
  call('SET', lane, receipt or '')
  call('PEXPIREAT', lane, '${FAR_FUTURE_MS}')
  now, clock, last = ${FAR_FUTURE_MS} - call('PTTL', lane), ' P', math.abs(last)
  call('PEXPIRE', lane, ttl)
end
local stamp = format('%.0f', now)
local seen, status = match(receipt or '', '^(%d+) (%u)')
if seen == ARGV[1] and status == 'A' then return 'R' .. stamp .. ' ' .. receipt end

for index = 2, #KEYS do
  local value = values[index]
  if value and (not find(value, '^T1%d+:') or find(value, '\\n', 1, true)) then value = '!' end
  values[index] = value or ''
end
local isSpent = seen and tonumber(seen) >= tonumber(ARGV[1])
local ahead, slack, suffix = ARGV[2] - now, tonumber(ARGV[3]), ARGV[6]
local keep = format('%.0f', math.max(math.min(ahead, slack) + slack, 0) + ARGV[4])
if isSpent or suffix == '' or math.abs(ahead) > slack then
  values[1] = ARGV[1] .. ' V ' .. stamp .. clock
  if not isSpent then call('SET', lane, values[1], 'PX', keep) end
  return table.concat(values, '\\n', 1, last)
end

local rewritten = {}
for at = last + 7, #ARGV, 3 do
  local index = tonumber(ARGV[at])
  local value = values[index]
  local head, expiry = match(value, '^(T1(%d+):)')
  local _, covered = find(value, '#' .. ARGV[at + 1] .. ';', 1, true)
  if covered then
    values[index] = head .. ARGV[at + 2] .. value:sub(covered + 1)
    rewritten[index] = format('%.0f', math.max(expiry - now, 1))
    if index > last then call('SET', KEYS[index], values[index], 'PX', rewritten[index]) end
  end
end

local entry, horizon, life, head
for index = 2, last do
  local key, value, text = KEYS[index], values[index], ARGV[index + 6]
  if text ~= '=' then
    local lifetime, calls = match(text, '^(%d*)(.*)')
    entry, horizon, life = stamp .. calls .. suffix, tonumber(lifetime) or tonumber(ARGV[5]), nil
  end
  local expiry, start = match(value, '^T1(%d+):()')
  if value == '!' then
  elseif #value > ${MAX_JOURNAL_BYTES} and not rewritten[index] then
    values[index] = 'F' .. value
  elseif not expiry or tonumber(expiry) < now + horizon then
    life = life or format('%.0f', 1000 + horizon * 1.125)
    head = 'T1' .. format('%.0f', now + life) .. ':'
    if expiry then
      call('SET', key, head .. value:sub(start) .. entry, 'PX', life)
    elseif not call('SET', key, head .. ';' .. entry, 'PX', life, 'NX') then
      values[index] = '!'
    end
  elseif rewritten[index] then
    call('SET', key, value .. entry, 'PX', rewritten[index])
  else
    call('APPEND', key, entry)
  end
end
values[1] = ARGV[1] .. ' A ' .. stamp .. clock
receipt = table.concat(values, '\\n', 1, last)
call('SET', lane, receipt, 'PX', keep)
return receipt
`;
