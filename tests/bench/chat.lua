-- wrk's script: chat calls by random users, whose prompts differ in text and length so that no signal fires.
-- Arguments: the tokens' prefix, the number of users, the bytes of a prompt, and a seed.
local sentences = {
  "Please summarise the following notes from our planning meeting in a few short points. ",
  "The warehouse moved to a new system in March, and orders have been late since then. ",
  "We would like to know which of the three suppliers is the best choice for next year. ",
  "Explain how a binary search works, and show me an example with a sorted list of names. ",
  "The previous report said that costs had fallen, but you should check the figures first. ",
  "Write a friendly reply to the customer, who asks why the invoice has two separate lines. ",
  "Our team can only meet on Tuesdays, so any plan has to allow for a week between steps. ",
}
local prefix, users, head, prompt

function init(arguments)
  prefix, users = arguments[1], tonumber(arguments[2])
  math.randomseed(tonumber(arguments[4]))
  local bytes, parts = tonumber(arguments[3]), {}
  for i = 1, bytes / 80 + 1 do
    parts[i] = sentences[math.random(#sentences)]
  end
  prompt = '{"model":"m","messages":[{"role":"user","content":"' .. table.concat(parts):sub(1, bytes)
  head = "POST " .. wrk.path .. " HTTP/1.1\r\nHost: bench\r\nContent-Type: application/json\r\nAuthorization: Bearer "
end

function request()
  local tail = string.rep(" a", math.random(16)) .. " " .. math.random(1e9) .. '"}]}'
  return head .. prefix .. math.random(users) .. "\r\nContent-Length: " .. (#prompt + #tail) .. "\r\n\r\n"
    .. prompt .. tail
end

function done(summary)
  local errors = summary.errors
  print(summary.requests, errors.status, errors.connect + errors.read + errors.write + errors.timeout)
end
