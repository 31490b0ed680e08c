/** A journal longer than this takes no new entry until its caller has brought a checkpoint. */
const MAX_JOURNAL_BYTES = 16_384;
/** How long a resent batch is recognised. One older than that is also past its deadline. */
const LANE_LIFETIME_MS = 3_600_000;

/**
 * Puts calls in order, and knows nothing of what they mean. A value is `T1<expiry ms>:<journal>`.
 *
 * KEYS: the lane's marker, then the journals.
 * ARGV: sequence number, deadline (0 for none), horizon ms, entry suffix; for each journal its
 *   calls (empty for none, `=` for those of the one before); then for each checkpoint a key index, the suffix of the last entry
 *   that it covers, its text, and its lifetime in ms.
 * Reply: a status letter with the time, then each value as it stood before the new entry.
 *   Status: A applied, R repeated, L late. A value is `!` if foreign, and gains an `F` if full.
 */
export const SCRIPT = `
local call, format, match = redis.call, string.format, string.match
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local stamp = format('%.0f', now)
local values = call('MGET', unpack(KEYS))
if (tonumber(values[1]) or 0) >= tonumber(ARGV[1]) then
  values[1] = 'R' .. stamp
  return values
end
if ARGV[2] ~= '0' and now > tonumber(ARGV[2]) then return {'L' .. stamp} end
call('SET', KEYS[1], ARGV[1], 'PX', '${LANE_LIFETIME_MS}')
values[1] = 'A' .. stamp

local rewritten = {}
for at = #KEYS + 4, #ARGV, 4 do
  local index = tonumber(ARGV[at])
  local value = values[index] or ''
  local expiry, journal = match(value, '^T1(%d+):()')
  if expiry then
    local _, covered = string.find(value, ARGV[at + 1], journal, true)
    journal = covered and ARGV[at + 2] .. string.sub(value, covered + 1) or string.sub(value, journal)
    if now + ARGV[at + 3] > tonumber(expiry) then expiry = format('%.0f', now + ARGV[at + 3]) end
    values[index] = 'T1' .. expiry .. ':' .. journal
    rewritten[index] = true
  end
end

local needed, suffix = now + ARGV[3], ARGV[4]
local renewed, entry
for index = 2, #KEYS do
  local value, calls = values[index], ARGV[index + 3]
  if calls ~= '=' then entry = calls ~= '' and stamp .. calls .. suffix or '' end
  local expiry, journal = match(value or 'T10:', '^T1(%d+):()')
  if not expiry then
    values[index] = '!'
  elseif value and #value > ${MAX_JOURNAL_BYTES} and not rewritten[index] then
    values[index] = 'F' .. value
  elseif entry ~= '' and tonumber(expiry) < needed then
    renewed = renewed or format('%.0f', needed + 1000 + ARGV[3] / 8)
    if value then
      call('SET', KEYS[index], 'T1' .. renewed .. ':' .. string.sub(value, journal) .. entry, 'PXAT', renewed)
    elseif not call('SET', KEYS[index], 'T1' .. renewed .. ':;' .. entry, 'PXAT', renewed, 'NX') then
      values[index] = '!'
    end
  elseif rewritten[index] then
    call('SET', KEYS[index], value .. entry, 'PXAT', expiry)
  elseif entry ~= '' then
    call('APPEND', KEYS[index], entry)
  end
end
return values
`;
