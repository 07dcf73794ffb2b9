-- One atomic decision for one client:  EVALSHA sha 1 key limit window_us burst cost
-- Redis forgets scripts when it restarts or fails over. On a NOSCRIPT error, send the same
-- arguments with this whole text instead, which also loads it:  EVAL text 1 key ...
--
-- KEYS[1]  the client's key. Give each algorithm and policy a prefix of its own.
-- ARGV[1]  limit: the cost allowed in each window, 1 to 10^12
-- ARGV[2]  window, in microseconds: 1 ms to 366 days
-- ARGV[3]  burst: a bucket's size, 1 to 10^12 (default: the limit; the windows ignore it)
-- ARGV[4]  cost of this request, 0 to 10^12 (default: 1)
-- ARGV[5]  now, in Unix microseconds (default: the server's TIME)
-- ARGV[6]  the key's TTL, in milliseconds (default: until its state no longer matters)
-- ARGV[7]  sub-windows, 1 to 1000 (default: 60; only sub-window uses it)
-- An argument that is empty or left off takes its default.
--
-- Reply: 1) accepted: 1 or 0
--        2) delay_us: hold the request this long before serving it (the leaky bucket's queue)
--        3) remaining: the largest cost that would be accepted now
--        4) retry_after_us: 0 if accepted; nil if the cost is above capacity and never fits
--        5) reset_us: the wait until remaining is back at capacity

local fmod = math.fmod

---@param position integer
---@param least number
---@param most number
---@param default? number
---@return number
local function argument(position, least, most, default)
  local text = ARGV[position]
  local value = default
  if text and text ~= '' then value = tonumber(text) end
  if not (value and value >= least and value <= most and value % 1 == 0) then
    -- The error is plain text, since Redis 6.2 loses the message of any other kind.
    error(string.format('ARGV[%d] must be a whole number from %.0f to %.0f', position, least, most), 0)
  end
  return value
end

-- A whole number as text. No number is passed to Redis as it is, since some versions write a round
-- one with an exponent (1e+8), which commands refuse and which a script may not read back.
---@param number number
---@return string
local function digits(number)
  return string.format('%.0f', number)
end

-- floor(a * b / c) and its remainder. Lua's numbers are doubles, exact only below 2^53, and a count
-- times microseconds can pass that; then it multiplies bit by bit, reducing as it goes.
---@param a number
---@param b number
---@param c number
---@return number quotient, number remainder
local function mul_div(a, b, c)
  local product = a * b
  if product < 9007199254740992 then
    local remainder = fmod(product, c)
    return (product - remainder) / c, remainder
  end
  local quotient, remainder = 0, 0
  local step_remainder = fmod(a, c)
  local step = (a - step_remainder) / c
  while b > 0 do
    if b % 2 == 1 then
      quotient, remainder, b = quotient + step, remainder + step_remainder, b - 1
      if remainder >= c then quotient, remainder = quotient + 1, remainder - c end
    end
    step, step_remainder, b = step * 2, step_remainder * 2, b / 2
    if step_remainder >= c then step, step_remainder = step + 1, step_remainder - c end
  end
  return quotient, remainder
end

-- ceil(a * b / c)
---@param a number
---@param b number
---@param c number
---@return number
local function mul_div_up(a, b, c)
  local quotient, remainder = mul_div(a, b, c)
  return remainder > 0 and quotient + 1 or quotient
end

local key = KEYS[1]
local limit = argument(1, 1, 1e12)
local window = argument(2, 1e3, 316224e8)
local burst = argument(3, 1, 1e12, limit)
local cost = argument(4, 0, 1e12, 1)
local now
if ARGV[5] and ARGV[5] ~= '' then
  now = argument(5, 0, 72581184e8)
else
  local time = redis.call('TIME')
  now = time[1] * 1e6 + time[2]
end
local ttl = argument(6, 0, 1e12, 0)
