#!lua flags=no-writes
-- Versions, bodies, tails and ids of the users whose 8-byte keys are given end to end.
local versions, bodies, tails, ids = {}, {}, {}, {}
for n = 1, #ARGV[1] / 8 do
  local user = string.sub(ARGV[1], 8 * n - 7, 8 * n)
  local tail = redis.call('HGET', KEYS[2], user)
  versions[n] = tail and struct.unpack('<i8', tail) or 0
  bodies[n] = redis.call('HGET', KEYS[1], user) or ''
  tails[n] = tail and string.sub(tail, 9) or ''
  ids[n] = redis.call('HGET', KEYS[3], user) or ''
end
return {versions, bodies, tails, ids}
