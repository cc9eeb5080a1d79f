#!lua
local time = redis.call('TIME')
if time[1] * 1000 + time[2] / 1000 >= tonumber(ARGV[1]) then return 0 end
for n, key in ipairs(KEYS) do
  if ARGV[n + 1] == '' then redis.call('DEL', key) else redis.call('SET', key, ARGV[n + 1]) end
end
return 1
