-- Sub-windows: a count for each part of the window, summed over the parts that began within it.
local capacity = limit
local offset = fmod(now, window)
local part_start = now - offset + mul_div_up((mul_div(offset, sub_windows, window)), window, sub_windows)

local stored = redis.call('HGETALL', key)
local starts, counts, expired, used = {}, {}, {}, 0
for index = 1, #stored, 2 do
  local start, count = tonumber(stored[index]) or 0, tonumber(stored[index + 1]) or 0
  part_start = math.max(part_start, start)
  if start + window > now then
    starts[#starts + 1], counts[start], used = start, count, used + count
  else
    expired[#expired + 1] = stored[index]
  end
end

---@return number
local function remaining()
  return math.max(0, limit - used)
end

---@return number delay
local function charge()
  if expired[1] then redis.call('HDEL', key, unpack(expired)) end
  if not counts[part_start] then starts[#starts + 1] = part_start end
  counts[part_start], used = (counts[part_start] or 0) + cost, used + cost
  redis.call('HSET', key, digits(part_start), digits(counts[part_start]))
  return 0
end

-- When enough of the oldest parts will have left.
---@param amount number
---@return number
local function ready_at(amount)
  table.sort(starts)
  local staying, gone = used, 0
  while staying + amount > limit do
    gone = gone + 1
    staying = staying - counts[starts[gone]]
  end
  return starts[gone] + window
end
