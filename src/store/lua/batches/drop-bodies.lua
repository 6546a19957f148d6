for _, request in ipairs(args.requests) do require('lib/backlogs').dropRequest(args.name, request) end
