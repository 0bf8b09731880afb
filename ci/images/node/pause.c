/* Holds a pod's namespaces open until the runtime kills it. */
#include <unistd.h>

int main(void) {
    for (;;) pause();
}
