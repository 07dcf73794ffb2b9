-- GCRA: the next request is due at "due" microseconds and "part" / limit of another. The part is
-- stored only when there is one, so that Redis can usually keep the value as an integer.
local capacity = burst
local due_text, part_text = string.match(redis.call('GET', key) or '0', '^(%d+):?(%d*)$')
local due, part = tonumber(due_text) or 0, tonumber(part_text) or 0
if due < now then due, part = now, 0 end

---@return number
local function remaining()
  -- No more time counts than the burst allows, or the product could pass 2^53.
  local lead, rest = mul_div(math.min(due - now, mul_div_up(burst, window, limit)), limit, window)
  return math.max(0, burst - lead - mul_div_up(rest + part, 1, window))
end

local function store()
  redis.call('SET', key, part == 0 and digits(due) or digits(due) .. ':' .. digits(part))
end

---@return number delay
local function charge()
  local step, step_part = mul_div(cost, window, limit)
  due, part = due + step, part + step_part
  if part >= limit then due, part = due + 1, part - limit end
  if due > now + LONGEST_DEBT then
    local tolerance, tolerance_part = mul_div(burst, window, limit)
    due, part = smaller(due, part, now + LONGEST_DEBT + tolerance, tolerance_part)
  end
  store()
  return 0
end

---@param amount number
---@return number
local function ready_at(amount)
  local tolerance, tolerance_part = mul_div(burst - amount, window, limit)
  return due - tolerance + (part > tolerance_part and 1 or 0)
end

-- A refund moves the schedule back, but never behind the present.
---@param amount number
local function give_back(amount)
  if due == now and part == 0 then return end
  local step, step_part = mul_div(amount, window, limit)
  due, part = due - step, part - step_part
  if part < 0 then due, part = due - 1, part + limit end
  if due < now then due, part = now, 0 end
  store()
end
