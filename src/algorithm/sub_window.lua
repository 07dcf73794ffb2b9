-- Sub-windows: a count for each part of the window, summed over the parts that began within it.
local capacity = limit

---@param time number
---@return number
local function start_of_part(time)
  local offset = fmod(time, window)
  return time - offset + mul_div_up((mul_div(offset, sub_windows, window)), window, sub_windows)
end

local part_start = start_of_part(now)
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

-- A refund goes to the part that counted the reservation.
---@param amount number
---@param reserved_at number
local function give_back(amount, reserved_at)
  local own = start_of_part(reserved_at)
  if own + window <= now then return end
  table.sort(starts)
  for _, start in ipairs(starts) do
    if start >= own and counts[start] <= amount then return redis.call('HDEL', key, digits(start)) end
    if start >= own then return redis.call('HSET', key, digits(start), digits(counts[start] - amount)) end
  end
end
