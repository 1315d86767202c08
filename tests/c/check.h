#include "../support/check.h"
