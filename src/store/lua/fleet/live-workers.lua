return require('lib/workers').live()
