-- `obj` is the live object, so only the person can say which plan they read.
-- Argo CD runs an action even if it is disabled.
local id, waiting = (actionParams or {}).plan, waiting_plan()
if id == nil or id == "" then
  error("give the id of the plan that you read as the parameter plan (it needs Argo CD 3.1)", 0)
elseif waiting == nil then
  error("no plan waits for approval", 0)
elseif id ~= waiting then
  error(id .. " is not the whole id of the waiting plan: read that plan, and give its id", 0)
end
-- Not spec.approvePlan, which self-heal would set back to what Git says.
obj.metadata.annotations = obj.metadata.annotations or {}
obj.metadata.annotations["furrow.dev/approve"] = id
return obj
