#include <stdio.h>

int main(void) {
    int width = 6;
    int height = 7
    printf("%d\n", width * height);
    return 0;
}
