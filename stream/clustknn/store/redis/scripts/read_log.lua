#!lua flags=no-writes
-- For each of several shards, given by its state and its log: the head, and a page after the given version.
local MOST_ENTRIES, MOST_BYTES = 256, 256 * 1024
local pages = {}
for n = 1, #KEYS / 2 do
  local head = tonumber(redis.call('HGET', KEYS[2 * n - 1], 'head')) or 0
  local entries, bytes, after = {}, 0, ARGV[n] .. '-0'
  while #entries < MOST_ENTRIES and bytes < MOST_BYTES do
    local entry = redis.call('XRANGE', KEYS[2 * n], '(' .. after, '+', 'COUNT', 1)[1]
    if not entry then break end
    entries[#entries + 1], bytes, after = entry, bytes + #entry[2][4], entry[1]
  end
  pages[n] = {head, entries}
end
return pages
